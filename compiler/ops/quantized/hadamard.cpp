#include "compiler/ops/quantized/hadamard.hpp"

#include <type_traits>

#include "compiler/ops/core/linear.hpp"
#include "compiler/ops/core/movement.hpp"

namespace ingot {
namespace {

/// A constant `half` lets the short stages be unrolled.
template <class Half>
void butterflies(std::span<float> values, Half half) {
  for (float* run = values.data(); run != values.data() + values.size(); run += 2 * half) {
    for (int64_t i = 0; i < half; ++i) {
      const float first = run[i];
      const float second = run[i + half];
      run[i] = first + second;
      run[i + half] = first - second;
    }
  }
}

}  // namespace

Tensor hadamard_matrix(int64_t size) {
  Tensor matrix(DType::float32, {size, size});
  for (int64_t i = 0; float& entry : matrix.elements<float>()) {
    entry = hadamard_entry(i / size, i % size);
    ++i;
  }
  return matrix;
}

Value times_blocks(Value x, Value matrix) {
  const Expr size = matrix.dim(0);
  const Value blocks =
      reshape(x, concatenated(part_of(x.shape(), 0, x.rank() - 1), {x.dim(-1) / size, size}));
  return reshape(matmul(blocks, matrix), x.shape());
}

void hadamard_transform(std::span<float> values, int64_t size) {
  if (size > 1) butterflies(values, std::integral_constant<int64_t, 1>());
  if (size > 2) butterflies(values, std::integral_constant<int64_t, 2>());
  if (size > 4) butterflies(values, std::integral_constant<int64_t, 4>());
  for (int64_t half = 8; half < size; half *= 2) butterflies(values, half);
}

}  // namespace ingot
