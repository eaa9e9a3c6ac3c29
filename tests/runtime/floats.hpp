// Float tensors for tests.
#pragma once

#include <ingot/ingot.hpp>
#include <vector>

namespace ingot::testing {

using Values = std::vector<float>;
using Sizes = std::vector<int64_t>;

struct Floats {
  Sizes shape;
  Values values;

  [[nodiscard]] DLTensor view() const { return tensor_view(values.data(), shape); }
};

/// `count` rows of four.
inline Floats rows(int64_t count, float value = 1) { return {{count, 4}, Values(count * 4, value)}; }

inline Values values_of(const DLTensor& tensor) {
  const std::span<const float> elements = tensor_elements<const float>(tensor);
  return {elements.begin(), elements.end()};
}

inline Sizes shape_of(const DLTensor& tensor) { return {tensor.shape, tensor.shape + tensor.ndim}; }

inline void run_into(Context& context, DLTensor input, DLTensor output) {
  context.run({&input, 1}, {&output, 1});
}

}  // namespace ingot::testing
