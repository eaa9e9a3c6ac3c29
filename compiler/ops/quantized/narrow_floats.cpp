#include "compiler/ops/quantized/narrow_floats.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "compiler/ops/core/elementwise.hpp"

namespace ingot {
namespace {

auto narrowing(DType half) { return half == DType::float16 ? to_float16 : to_bfloat16; }
auto widening(DType half) { return half == DType::float16 ? from_float16 : from_bfloat16; }

}  // namespace

Tensor rounded_to(DType dtype, const Tensor& tensor) {
  if (tensor.dtype() == dtype) return tensor;
  Tensor result(dtype, tensor.shape());
  if (is_half(dtype) && tensor.dtype() == DType::float32) {
    std::ranges::transform(tensor.elements<float>(), result.elements<uint16_t>().begin(), narrowing(dtype));
  } else if (dtype == DType::float32 && is_half(tensor.dtype())) {
    std::ranges::transform(tensor.elements<uint16_t>(), result.elements<float>().begin(),
                           widening(tensor.dtype()));
  } else {
    for (int64_t i = 0; i < tensor.size(); ++i) result.set_real(i, tensor.real_at(i));
  }
  return result;
}

std::optional<Tensor> held_exactly(DType dtype, const Tensor& tensor) {
  const auto fits = [&](float value) {
    if (dtype == DType::uint8) {
      return value >= 0 && value <= UINT8_MAX && static_cast<float>(static_cast<uint8_t>(value)) == value;
    }
    return std::bit_cast<uint32_t>(widening(dtype)(narrowing(dtype)(value))) ==
           std::bit_cast<uint32_t>(value);
  };
  if (!std::ranges::all_of(tensor.elements<float>(), fits)) return std::nullopt;
  return rounded_to(dtype, tensor);
}

bool gives_exact_sums(std::span<const float> weights) {
  constexpr float finest = 1024;
  return std::ranges::all_of(weights,
                             [](float weight) { return std::trunc(weight * finest) == weight * finest; });
}

Value widened_constant(Builder& graph, Tensor halves) {
  const Value source = graph.variable({halves.dtype(), shape_of(halves.shape())});
  const Value result = cast(DType::float32, source);
  graph.graph()[source.id()].constant = std::move(halves);
  return result;
}

}  // namespace ingot
