#include "compiler/schedule/cpu/image/shuffles.hpp"

#include <algorithm>

#include "compiler/ir/expr/rewrite.hpp"

namespace ingot {
namespace {

constexpr int64_t most_operations = 384;

/// `expr`, with the elements that it reads from constants.
Expr looked_up(const Graph& graph, const Node& node, Expr expr) {
  return replacing(Op::element, [&](Expr read) {
    const ValueInfo& table = graph[node.inputs[read->payload.integer]];
    const auto position = flatten(read->operands, table.type.shape).as_integer();
    return table.constant && position ? Expr(read.dtype(), read_scalar(*table.constant, *position)) : read;
  })(expr);
}

}  // namespace

std::vector<Shuffle> shuffles_of(const Graph& graph, const Stage& stage, const Separable& filter, int lanes) {
  const Shape& shape = stage.domain;
  const int64_t width = shape[filter.axis].as_integer().value_or(0);
  const int64_t taps = filter.taps().as_integer().value_or(0);
  int64_t operations = std::min(taps, most_operations);
  for (const Member& member : stage.members) operations += operation_count(member.node->definition);
  if (width == 0 || taps == 0 || (width + lanes - 1) / lanes > most_operations / (operations + 1)) return {};
  const Exprs counters{axis_counters(shape)[filter.axis], filter.tap};

  std::vector<Shuffle> shuffles;
  for (int64_t start = 0; start < width; start += lanes) {
    std::vector<int64_t> places;
    for (int64_t tap = 0; tap < taps; ++tap) {
      for (int lane = 0; lane < lanes; ++lane) {
        const Expr source = substituting(counters, {std::min(start + lane, width - 1), tap})(filter.source);
        const auto place = looked_up(graph, stage.root(), source).as_integer();
        if (!place) return {};
        places.push_back(*place);
      }
    }
    const auto [first, last] = std::ranges::minmax(places);
    if (last - first >= int64_t{Shuffle::most_vectors} * lanes) return {};
    Shuffle& shuffle = shuffles.emplace_back(
        Shuffle{first, last - first < int64_t{2} * lanes ? lanes : 2 * lanes, std::vector<Exprs>(taps)});
    for (size_t i = 0; i < places.size(); ++i) shuffle.numbers[i / lanes].emplace_back(places[i] - first);
  }
  return shuffles;
}

}  // namespace ingot
