// A task sums some results whole, so a small result of long sums leaves most of a machine idle.
//
//   sum over k of f(k)   ->   sum over part of (sum over k in that part of f(k))
//
// The inner sums are one node with an axis for the parts, and the outer sum fuses with whatever follows. The
// parts follow from the shapes alone, so a result is the same for any number of threads.
#include <algorithm>
#include <optional>
#include <vector>

#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/ops/core/reduction.hpp"
#include "compiler/passes/layout/depth_parts.hpp"
#include "compiler/passes/layout/streamed_products.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/patterns.hpp"
#include "compiler/passes/quantize/weight_uses.hpp"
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

const std::vector<int64_t>& layout_of(Value x) { return x.builder().graph()[x.id()].layout; }

/// Cuts the longest axis into about so many parts.
std::optional<Value> reduce_in_runs(Value x, const primitive::Reduce& kind, const Shape& result,
                                    int64_t wanted) {
  const int64_t axis =
      std::ranges::max(kind.axes, {}, [&](int64_t candidate) { return estimate(x.dim(candidate)); });
  int64_t parts = std::min(wanted, estimate(x.dim(axis)));
  if (parts <= 1 || x.shape().size() == Builder::highest_rank) return std::nullopt;
  parts = divisor_near(x.dim(axis), parts).value_or(parts);
  std::vector<int64_t> axes = kind.axes;
  for (int64_t& other : axes) other += other >= axis ? 1 : 0;
  const Value partial =
      reduce(kind.combiner, in_runs(x, axis, parts, identity_of(kind.combiner, x.dtype())), axes);
  return reshape(reduce(kind.combiner, partial, {axis}), result);
}

std::optional<Value> split_for_gpu(Builder& builder, const Node& node, const Gpu& gpu) {
  const auto* reduce = node.as<primitive::Reduce>();
  if (reduce == nullptr && !(is_heavy(node) && is_float(node.definition.dtype()))) return std::nullopt;
  if (gpu::streams_whole_depth(builder.graph(), node, gpu)) return std::nullopt;
  const Value first(builder, node.inputs.front());
  const Value last(builder, node.inputs.back());
  const Shape result = builder.graph().shape(node.output());
  if (const auto* conv = node.as<primitive::Conv>()) return split_conv(first, last, *conv, result, gpu);
  if (reduce == nullptr) return split_matmul(first, last, result, gpu);
  const int64_t parts = choose_row_parts(
      gpu, estimate(element_count(result)), estimate(element_count(permuted(first.shape(), reduce->axes))),
      std::ranges::count(reduce->axes, *innermost_axis(first.shape(), layout_of(first))) > 0);
  return reduce_in_runs(first, *reduce, result, parts);
}

std::optional<Value> split_for_cpu(Value x, const primitive::Reduce& kind, const Shape& result) {
  constexpr int64_t enough_tasks = 32;
  constexpr int64_t task_columns = 32;  // of results that lie side by side, and are summed as vectors
  constexpr int64_t task_terms = 1 << 15;
  constexpr int64_t shortest_row = 256;
  const auto is_reduced = [&](int64_t axis) { return std::ranges::count(kind.axes, axis) > 0; };
  const int64_t innermost = *innermost_axis(x.shape(), layout_of(x));
  const int64_t columns = std::clamp<int64_t>(estimate(result[innermost]), 1, task_columns);
  // Whole rows stay in cache between the passes of a norm, so a free batch of them is taken to be large.
  Shape counted = result;
  if (!is_reduced(innermost) && innermost != 0 && !counted[0].is(Op::constant)) counted[0] = 1;
  const int64_t tasks = estimate(element_count(counted)) / columns;
  const int64_t terms = estimate(element_count(permuted(x.shape(), kind.axes))) * columns;
  if (tasks == 0 || tasks >= enough_tasks || terms < 2 * task_terms) return std::nullopt;

  const int64_t outermost = *std::ranges::find_if(layout_of(x), is_reduced);
  primitive::Reduce inner = kind;
  std::erase(inner.axes, outermost);
  if (estimate(element_count(permuted(x.shape(), inner.axes))) * columns < shortest_row)
    return reduce_in_runs(x, kind, result, terms / task_terms);
  const std::optional<Value> split = split_for_cpu(x, inner, with_entry(result, outermost, x.dim(outermost)));
  return reduce(kind.combiner, split ? *split : reduce(kind.combiner, x, inner.axes), std::vector{outermost});
}

/// For each value, whether it may be the scores of an attention, whose own kernel cuts long rows.
std::vector<bool> possible_scores(const Graph& graph) {
  const std::vector<bool> is_fixed = fixed_values(graph);
  std::vector<bool> are_scores(graph.values.size());
  for (const Node& node : graph.nodes) {
    if (!node.definition.defined()) continue;
    const auto keeps_scores = [&](ValueId input) {
      return are_scores[input] &&
             element_count(graph.shape(input)) == element_count(graph.shape(node.output()));
    };
    are_scores[node.output()] = node.is<primitive::MatMul>() ? !is_fixed[node.inputs[1]]
                                                             : std::ranges::any_of(node.inputs, keeps_scores);
  }
  return are_scores;
}

}  // namespace

Changes split_reductions(Graph& graph, const PassContext& context) {
  const std::optional<Gpu>& gpu = context.target.gpu;
  const std::vector<bool> are_scores = possible_scores(graph);
  Changes changes;
  rewrite_nodes(graph, [&](Builder& builder, const Node& node) {
    std::optional<Value> split;
    if (gpu) {
      split = split_for_gpu(builder, node, *gpu);
    } else if (const auto* reduce = node.as<primitive::Reduce>()) {
      const ValueId input = node.inputs[0];
      if (input >= std::ssize(are_scores) || !are_scores[input])
        split = split_for_cpu({builder, input}, *reduce, Shape(graph.shape(node.output())));
    }
    if (split) changes.push_back({Change::Kind::split, node.origin});
    return split;
  });
  if (gpu || !changes.empty()) choose_layouts(graph, context);
  return changes;
}

}  // namespace ingot
