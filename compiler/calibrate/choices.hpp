// All that quantizing a model has decided and found. It is enough to build the same bytes again.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/calibrate/measuring/output_error.hpp"
#include "compiler/driver/pipeline.hpp"
#include "compiler/passes/quantize/layer_choice.hpp"

namespace ingot::calibrate {

struct LayerNote {
  /// Why a layer has more than the lowest precision.
  enum class Reason : uint8_t { none, slower, budget, unreached, not_finite };

  std::vector<std::string> nodes;
  int64_t weights = 0;
  double bits = 32;             ///< for each, with the scales
  std::optional<double> error;  ///< of its own results on the samples, relative to them
  Reason reason = Reason::none;
};

struct Measurement {
  double budget = 0;
  size_t seen_samples = 0;
  size_t held_out_samples = 0;
  bool ran_target = false;  ///< or this machine's code with the same integers
  int64_t float_weight_bytes = 0;
  std::vector<OutputError> outputs;
  std::optional<double> speedup;  ///< is not saved
};

struct Choices {
  Precision lowest = Precision::int8;  ///< that was asked for
  WeightType other_weights = WeightType::as_given;
  std::vector<LayerChoice> layers;
  std::vector<LayerNote> notes;  ///< for each layer
  std::optional<Measurement> measurement;

  [[nodiscard]] bool is_float_build() const;
  /// The mean over the layers' weights.
  [[nodiscard]] double bits_per_weight() const;
  /// What `layer` is called in reports: "float32", "int4 weights".
  [[nodiscard]] std::string_view precision_name(const LayerChoice& layer) const;

  /// The options keep their own copy.
  void apply_to(CompileOptions& options) const;
};

std::string_view name_of(Precision precision);
std::string_view name_of(LayerNote::Reason reason);

}  // namespace ingot::calibrate
