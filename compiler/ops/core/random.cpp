#include "compiler/ops/core/random.hpp"

#include <cmath>
#include <numbers>

#include "compiler/ops/core/elementwise.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/reduction.hpp"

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

/// The first of `count` rising totals that exceeds `target`, or the last.
Expr first_above(Code& code, const Buffer& totals, Expr count, Expr target) {
  const Expr low = code.let("low", 0);
  const Expr high = code.let("high", count - 1);
  code.repeat(low < high, [&] {
    const Expr middle = code.let("middle", (low + high) / 2);
    code.branch(
        totals[middle] > target, [&] { code.assign(high, middle); }, [&] { code.assign(low, middle + 1); });
  });
  return low;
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

Value random_classes(Value logits, Expr count, DType dtype, std::optional<int64_t> seed) {
  Builder& graph = logits.builder();
  const Expr classes = logits.dim(1);
  graph.require(classes > 0, "there are no classes to choose from");

  const Value weights = exp(logits - reduce(Op::max, logits, {1}));
  const Value draws = random_uniform(graph, {DType::float64, {logits.dim(0), count}}, seed);
  return routine(graph, {{dtype, draws.shape()}}, [&](Code& code, const Results& samples) {
    const Expr row = code.tasks(logits.dim(0));
    const Buffer totals = code.buffer("totals", DType::float64, classes, Scope::scratch);
    const Expr total = code.let("total", 0.0);
    code.loop("class", classes, [&](Expr k) {
      code.assign(total, total + cast(DType::float64, weights(row, k)));
      code.store(totals[k], total);
    });
    code.loop("sample", draws.dim(1), [&](Expr n) {
      code.store(samples[0](row, n), cast(dtype, first_above(code, totals, classes, draws(row, n) * total)));
    });
  })[0];
}

}  // namespace ingot
