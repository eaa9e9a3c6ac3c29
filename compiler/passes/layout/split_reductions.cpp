// A block of a GPU sums one tile of a result, so a small result of long sums leaves most of the GPU idle.
//
//   sum over k of f(k)   ->   sum over part of (sum over k in that part of f(k))
//
// The inner sums are one node with an axis for the parts, and the outer sum fuses with whatever follows.
#include <algorithm>

#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/ops/core/reduction.hpp"
#include "compiler/passes/layout/depth_parts.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/patterns.hpp"
#include "compiler/target/gpu_cost_model.hpp"

namespace ingot {
namespace {

int64_t divisible_part(Expr length) {
  return length % depth_granule == 0 ? estimate(length) / depth_granule : 1;
}

std::optional<Value> split_matmul(Value left, Value right, const Shape& result, const Gpu& gpu) {
  const Expr rows = element_count(part_of(result, 0, result.size() - 1));
  const Expr depth = left.dim(-1);
  const Expr columns = result.back();
  if (element_count(right.shape()) != depth * columns || !depth.is(Op::constant)) return std::nullopt;
  const int64_t parts =
      choose_depth_parts(gpu, {1, estimate(rows), estimate(columns), estimate(depth)}, divisible_part(depth));
  if (parts == 1) return std::nullopt;
  return matmul_in_parts(left, right, result, parts);
}

std::optional<Value> split_conv(Value x, Value weights, const primitive::Conv& kind, const Shape& result,
                                const Gpu& gpu) {
  if (kind.groups != 1 || !static_sizes(weights.shape())) return std::nullopt;
  const Expr filters = weights.dim(0);
  const Expr channels = weights.dim(1);
  const Shape taps = part_of(weights.shape(), 2);
  const ProductSize size{1, estimate(result[0] * element_count(part_of(result, 2))), estimate(filters),
                         estimate(channels * element_count(taps))};
  const int64_t parts = choose_depth_parts(gpu, size, divisible_part(channels));
  if (parts == 1) return std::nullopt;
  return conv_in_parts(x, weights, kind.window, result, parts);
}

/// The largest divisor of `length` that is over half of `most`.
std::optional<int64_t> divisor_near(Expr length, int64_t most) {
  for (int64_t divisor = most; 2 * divisor > most; --divisor) {
    if (length % divisor == 0) return divisor;
  }
  return std::nullopt;
}

/// `x` with `axis` as `parts` runs of equal length, the last filled up with `filler`.
Value in_runs(Value x, int64_t axis, int64_t parts, Expr filler) {
  const Expr run = ceil_div(x.dim(axis), parts);
  Shape shape = x.shape();
  shape[axis] = run;
  shape.insert(shape.begin() + axis, parts);
  if (x.dim(axis) % parts == 0) return reshape(x, shape);
  return compute(x.builder(), shape, [&](Exprs i) {
    i[axis + 1] = i[axis] * run + i[axis + 1];
    i.erase(i.begin() + axis);
    return when(i[axis] < x.dim(axis), x(i), filler);
  });
}

std::optional<Value> split_reduce(Value x, const primitive::Reduce& kind, const Shape& result,
                                  const Gpu& gpu) {
  const auto innermost = innermost_axis(x.shape(), x.builder().graph()[x.id()].layout);
  const int64_t axis =
      std::ranges::max(kind.axes, {}, [&](int64_t candidate) { return estimate(x.dim(candidate)); });
  const int64_t wanted = choose_row_parts(gpu, estimate(element_count(result)),
                                          estimate(element_count(permuted(x.shape(), kind.axes))),
                                          std::ranges::count(kind.axes, *innermost) > 0);
  int64_t parts = std::min(wanted, estimate(x.dim(axis)));
  if (parts <= 1 || x.shape().size() == Builder::highest_rank) return std::nullopt;
  parts = divisor_near(x.dim(axis), parts).value_or(parts);
  std::vector<int64_t> axes = kind.axes;
  for (int64_t& other : axes) other += other >= axis ? 1 : 0;
  const Value partial =
      reduce(kind.combiner, in_runs(x, axis, parts, identity_of(kind.combiner, x.dtype())), axes);
  return reshape(reduce(kind.combiner, partial, {axis}), result);
}

}  // namespace

Changes split_reductions(Graph& graph, const PassContext& context) {
  const Gpu& gpu = *context.target.gpu;
  Changes changes;
  rewrite_nodes(graph, [&](Builder& builder, const Node& node) -> std::optional<Value> {
    const auto* reduce = node.as<primitive::Reduce>();
    if (reduce == nullptr && !(is_heavy(node) && is_float(node.definition.dtype()))) return std::nullopt;
    const Value first(builder, node.inputs.front());
    const Value last(builder, node.inputs.back());
    const Shape result = graph.shape(node.output());
    const auto* conv = node.as<primitive::Conv>();
    const std::optional<Value> split = reduce != nullptr ? split_reduce(first, *reduce, result, gpu)
                                       : conv != nullptr ? split_conv(first, last, *conv, result, gpu)
                                                         : split_matmul(first, last, result, gpu);
    if (split) changes.push_back({Change::Kind::split, node.origin});
    return split;
  });
  choose_layouts(graph);
  return changes;
}

}  // namespace ingot
