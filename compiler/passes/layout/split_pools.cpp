// Squeeze-and-excite takes the mean of each channel of a depthwise convolution's result, whose kernel is cut
// into bands of rows. So the rows are summed first. That kernel can then do it while each row is in cache,
// and the order of the additions depends on neither the bands nor the threads.
#include <algorithm>
#include <optional>
#include <vector>

#include "compiler/ops/core/reduction.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/patterns.hpp"

namespace ingot {

Changes split_pools(Graph& graph, const PassContext&) {
  std::vector<bool> is_filtered;  // whether a value is such a result, or follows from one element by element
  const auto follows_filter = [&](ValueId value) {
    return value < std::ssize(is_filtered) && is_filtered[value];
  };
  Changes changes;
  rewrite_nodes(graph, [&](Builder& builder, const Node& node) -> std::optional<Value> {
    if (!node.definition.defined()) return std::nullopt;
    is_filtered.resize(graph.values.size());
    const Shape& shape = graph.shape(node.output());
    if (const auto* conv = node.as<primitive::Conv>()) {
      is_filtered[node.output()] = is_heavy(node) && conv->groups > 1 && shape[1] == conv->groups;
    } else if (node.is<primitive::Map, primitive::Quantize, primitive::Dequantize>()) {
      is_filtered[node.output()] = std::ranges::any_of(
          node.inputs, [&](ValueId input) { return follows_filter(input) && graph.shape(input) == shape; });
    }

    const auto* sum = node.as<primitive::Reduce>();
    if (sum == nullptr || sum->combiner != Op::add || node.definition.dtype() != DType::float32 ||
        !follows_filter(node.inputs[0]) || shape.size() < 4)
      return std::nullopt;
    std::vector<int64_t> axes = first_integers(shape.size());
    axes.erase(axes.begin(), axes.begin() + 2);
    const Value x(builder, node.inputs[0]);
    if (sum->axes != axes || x.dim(2) == 1) return std::nullopt;
    axes.erase(axes.begin());
    changes.push_back({Change::Kind::split, node.origin});
    return reduce(Op::add, reduce(Op::add, x, axes), std::vector<int64_t>{2});
  });
  return changes;
}

}  // namespace ingot
