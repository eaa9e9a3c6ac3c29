// Compiles variants of a model for this machine, and runs them on the samples.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compiler/calibrate/measuring/build.hpp"
#include "compiler/calibrate/measuring/output_error.hpp"
#include "compiler/driver/pipeline.hpp"
#include "compiler/support/temporary.hpp"

namespace ingot::calibrate {

/// A pair that lasts as long as this does.
struct Build {
  TemporaryFolder folder;
  CompileReport report;
  std::unique_ptr<LoadedBuild> loaded;

  [[nodiscard]] std::string prefix() const { return folder.path_of("model"); }
};

/// Feeds it, and runs it. A refusal names the file.
void run_on(LoadedBuild& build, const std::string& sample);

class Workbench {
 public:
  /// Builds the float model, and checks the samples. `source` is what the user has called them.
  Workbench(const std::string& model_path, const CompileOptions& options, Loader load,
            const std::vector<std::string>& samples, const std::string& source);

  /// Those to learn from. A sample that repeats another is in neither list.
  [[nodiscard]] std::span<const std::string> seen() const {
    return std::span(samples_).subspan(held_out().size());
  }
  [[nodiscard]] std::span<const std::string> held_out() const;

  [[nodiscard]] const Graph& graph() const { return model_.versions.front(); }

  /// Whether the builds have the very code that the user will get. If not, they have the same integers.
  [[nodiscard]] bool runs_target() const { return runs_target_; }
  [[nodiscard]] int64_t float_weight_bytes() const { return float_->report.weight_bytes; }

  /// What the user would get with these choices.
  [[nodiscard]] std::unique_ptr<Build> build(Quantizer quantizer, WeightType other_weights) const;
  /// One that `instrument` has given calls to the host. It computes even the padding, and is not loaded yet.
  [[nodiscard]] std::unique_ptr<Build> build_probe(Quantizer instrument) const;
  [[nodiscard]] std::unique_ptr<LoadedBuild> load(const Build& build, IngotNamedFunction function) const;

  /// Against the float model, on the samples that are held out.
  [[nodiscard]] std::vector<OutputError> errors(const Build& build) const;
  /// Over the float model, if the target is this machine.
  [[nodiscard]] std::optional<double> speedup(const Build& build) const;

 private:
  [[nodiscard]] std::unique_ptr<Build> compiled(const CompileOptions& options) const;
  void take_samples_with_one_version(const std::vector<std::string>& samples);
  void take_samples(const std::vector<std::string>& samples);

  CompileOptions options_;
  ImportedModel model_;
  Loader load_;
  bool runs_target_ = true;
  bool is_target_ = false;
  std::unique_ptr<Build> float_;
  std::vector<std::string> samples_;
};

}  // namespace ingot::calibrate
