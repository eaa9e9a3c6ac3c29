// Small tensors for tests.
#pragma once

#include <vector>

#include "compiler/support/tensor.hpp"

namespace ingot::testing {

using Reals = std::vector<double>;
using Sizes = std::vector<int64_t>;

inline Tensor array_of(DType dtype, const Reals& values) {
  Tensor tensor(dtype, {std::ssize(values)});
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.set_real(i, values[i]);
  return tensor;
}

inline Reals reals_of(const Tensor& tensor) {
  Reals values(tensor.size());
  for (int64_t i = 0; i < tensor.size(); ++i) values[i] = tensor.real_at(i);
  return values;
}

}  // namespace ingot::testing
