// What a layer costs at each precision: cycles where its activations may be rounded, and otherwise bits.
#pragma once

#include <vector>

#include "compiler/calibrate/layers.hpp"
#include "compiler/passes/quantize/layer_choice.hpp"
#include "compiler/target/target.hpp"

namespace ingot::calibrate {

/// With the scales and zero points.
double bits_per_weight(Precision precision, int64_t depth);

class CycleModel {
 public:
  /// `layers` are all of the model's.
  CycleModel(std::vector<Target> targets, const std::vector<Layer>& layers);

  /// The mean for the CPUs.
  [[nodiscard]] double cycles(const Layer& layer, Precision precision, const InputCoding& coding = {}) const;
  /// Whether it clearly beats float32 on each of them.
  [[nodiscard]] bool pays(const Layer& layer, Precision precision, const InputCoding& coding) const;

  /// The largest size of a Hadamard matrix that suits the layer. It is 1 if none does.
  [[nodiscard]] int64_t rotation_for(const Layer& layer) const;
  /// Whether one of the CPUs multiplies bytes through sums of 16 bits, and so is faster with small weights.
  [[nodiscard]] bool saturates() const;

 private:
  [[nodiscard]] double cycles_on(const Target& target, const Layer& layer, Precision precision,
                                 const InputCoding& coding) const;

  std::vector<Target> targets_;
  int64_t model_weights_ = 0;
};

}  // namespace ingot::calibrate
