// A CPU's task sums whole results, so a deep product with few of them has work for few threads. Its depth is
// cut into parts, whose number follows from the shapes alone: no result depends on the threads.
#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "compiler/ops/core/movement.hpp"
#include "compiler/passes/layout/depth_parts.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/patterns.hpp"

namespace ingot {
namespace {

constexpr int64_t enough_tasks = 64;
constexpr int64_t task_filters = 32;

struct Limits {
  int64_t task_pixels;     ///< with fewer, a task would mostly wait for its weights
  int64_t most_tasks;      ///< that are still too few
  int64_t part_channels;   ///< at least
  int64_t channels = 512;  ///< at least, as are the weights
  int64_t weights = 1 << 14;
};
constexpr Limits plain_limits{4, 4, 64};
/// By Winograd's method a row of the product is a tile of pixels, and each task transforms its filters.
constexpr Limits winograd_limits{64, 16, 256};
/// Threads are awake after the pool of an image, and weights are cold.
constexpr Limits single_pixel_limits{4, 4, 64, 256, 1 << 13};

/// For `weights` of [filters, channels, taps...].
int64_t count_parts(int64_t pixels, const Shape& weights, const Limits& limits) {
  const int64_t channels = estimate(weights[1]);
  const int64_t tasks = ceil_div(pixels, limits.task_pixels) * ceil_div(estimate(weights[0]), task_filters);
  if (tasks == 0 || tasks > limits.most_tasks || channels < limits.channels ||
      estimate(element_count(weights)) < limits.weights)
    return 1;
  constexpr int64_t most_parts = 32;
  int64_t parts = std::min({enough_tasks / tasks, channels / limits.part_channels, most_parts});
  while (parts > 1 && channels % (parts * depth_granule) != 0) --parts;
  return parts;
}

std::optional<Value> split_conv(Value x, Value weights, const primitive::Conv& kind, const Shape& result) {
  const auto suits_winograd = [](const WindowAxis& axis) { return axis.size != 1 && axis.stride == 1; };
  const int64_t pixels = result[0].as_integer().value_or(1) * estimate(element_count(part_of(result, 2)));
  const Limits& limits = std::ranges::all_of(kind.window, suits_winograd) ? winograd_limits
                         : pixels == 1 && kind.window.size() > 1          ? single_pixel_limits
                                                                          : plain_limits;
  const int64_t parts = count_parts(pixels, weights.shape(), limits);
  if (kind.groups != 1 || parts == 1) return std::nullopt;
  return conv_in_parts(x, weights, kind.window, result, parts);
}

/// As a convolution, whose groups each have packed weights of their own.
std::optional<Value> split_matmul(Value left, Value right, const Shape& result) {
  const Expr depth = left.dim(-1);
  const Expr columns = result.back();
  const Expr rows = element_count(part_of(result, 0, result.size() - 1));
  const int64_t parts = count_parts(estimate(rows), {columns, depth}, plain_limits);
  if (parts == 1 || element_count(right.shape()) != depth * columns) return std::nullopt;
  const Value weights = swap_axes(reshape(right, {depth, columns, 1}), 0, 1);
  return reshape(
      conv_in_parts(reshape(left, {rows, depth, 1}), weights, Window(1), {rows, columns, 1}, parts), result);
}

}  // namespace

Changes split_products(Graph& graph, const PassContext& context) {
  Changes changes;
  rewrite_nodes(graph, [&](Builder& builder, const Node& node) -> std::optional<Value> {
    if (!is_heavy(node)) return std::nullopt;
    const ValueInfo& weights = graph[node.inputs[1]];
    if (!weights.constant || weights.type.dtype != DType::float32) return std::nullopt;
    if (weights.type.shape.size() == 2 &&
        context.shared_matrices.contains(fingerprint_of(*weights.constant, 1)))
      return std::nullopt;
    const Value left(builder, node.inputs[0]);
    const Value right(builder, node.inputs[1]);
    const Shape result = graph.shape(node.output());
    const auto* conv = node.as<primitive::Conv>();
    const auto split =
        conv != nullptr ? split_conv(left, right, *conv, result) : split_matmul(left, right, result);
    if (split) changes.push_back({Change::Kind::split, node.origin});
    return split;
  });
  return changes.empty() ? changes : clean_up(graph, std::move(changes));
}

}  // namespace ingot
