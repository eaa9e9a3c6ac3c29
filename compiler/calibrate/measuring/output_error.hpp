// How far the outputs of one build lie from those of another.
#pragma once

#include <string>
#include <vector>

#include "compiler/frontends/onnx/model_file.hpp"

namespace ingot::calibrate {

struct OutputError {
  std::string name;
  bool is_label = false;  ///< it holds integers, booleans or strings
  int64_t elements = 0;
  /// The root mean square of the difference over that of the reference, or the share of labels that differ.
  double error = 0;
  /// That, plus three of its standard errors: what other samples of the same kind should stay under.
  double bound = 0;
};

/// The one with the highest bound, or a perfect one if there are none.
OutputError worst_of(const std::vector<OutputError>& outputs);

class OutputErrors {
 public:
  /// Of one sample.
  void add(const std::vector<NamedValue>& actual, const std::vector<NamedValue>& expected);

  [[nodiscard]] std::vector<OutputError> all() const;

 private:
  /// Sums over the samples, of each one's squared difference d and squared size s.
  struct Sums {
    OutputError output;
    double d = 0;
    double s = 0;
    double dd = 0;
    double ds = 0;
    double ss = 0;
  };

  std::vector<Sums> outputs_;
  double samples_ = 0;
};

}  // namespace ingot::calibrate
