#include "compiler/ops/core/random.hpp"

#include <cmath>
#include <numbers>

#include "compiler/ops/core/formula.hpp"

namespace ingot {
namespace {

Expr draw_key(Builder& graph, std::optional<int64_t> seed) {
  const Expr key = graph.fresh_size();
  graph.add_step(primitive::Draw{key, seed});
  return cast(DType::uint64, key);
}

/// Number `position` of the stream that `key` names: as many random bits as `dtype` holds exactly.
Expr unit_fraction(DType dtype, Expr key, Expr position) {
  constexpr uint64_t golden_ratio = 0x9e3779b97f4a7c15U;
  const int digits = dtype == DType::float64 ? 53 : 24;
  const Expr bits = scrambled(key + cast(DType::uint64, position) * golden_ratio) >> (64 - digits);
  return cast(dtype, cast(dtype == DType::float64 ? DType::int64 : DType::int32, bits)) *
         std::ldexp(1.0, -digits);
}

}  // namespace

Value random_uniform(Builder& graph, const TensorType& type, std::optional<int64_t> seed) {
  const Expr key = draw_key(graph, seed);
  return compute(graph, type.shape,
                 [&](const Exprs& i) { return unit_fraction(type.dtype, key, flatten(i, type.shape)); });
}

Value random_normal(Builder& graph, const TensorType& type, std::optional<int64_t> seed) {
  const Expr key = draw_key(graph, seed);
  return compute(graph, type.shape, [&](const Exprs& i) {  // by Box and Muller's method
    const Expr first = 2 * flatten(i, type.shape);
    const Expr radius = sqrt(-2 * log(1 - unit_fraction(type.dtype, key, first)));
    return radius * make(Op::cos, {2 * std::numbers::pi * unit_fraction(type.dtype, key, first + 1)});
  });
}

}  // namespace ingot
