#include "compiler/schedule/cpu/conv/taps.hpp"

#include <algorithm>

#include "compiler/schedule/cpu/templates.hpp"
#include "compiler/schedule/lowering/strided_constant.hpp"

namespace ingot {

IndexRange clipped(Code& code, IndexRange range, Expr limit, Expr most) {
  const Expr first = code.let_index("first", clamp(range.first, 0, limit), most + 1);
  return {first, first + code.let_index("count", clamp(range.end, first, limit) - first, most + 1)};
}

IndexRange positions_inside(const WindowAxis& axis, Expr size, Expr tap) {
  const Expr start = axis.source(0, tap);
  return {ceil_div(-start, axis.stride), ceil_div(size - start, axis.stride)};
}

IndexRange taps_inside(const WindowAxis& axis, Expr size, IndexRange positions) {
  return {ceil_div(-axis.source(positions.end - 1, 0), axis.dilation),
          ceil_div(size - axis.source(positions.first, 0), axis.dilation)};
}

IndexRange live_taps(const WindowAxis& axis, Expr size) {
  const auto [first, end] = taps_inside(axis, size, {0, axis.positions});
  const int64_t taps = *axis.size.as_integer();
  const int64_t live = std::clamp<int64_t>(first->bounds.low, 0, taps - 1);
  return {live, std::clamp(end->bounds.high, live + 1, taps)};
}

int64_t modest_size(Expr size, size_t rank) {
  const int64_t usual = rank == 1 ? 1024 : rank == 2 ? 40 : 12;
  return std::clamp(usual, size->bounds.low, size->bounds.high);
}

double share_inside(const Graph& graph, const Node& conv, size_t axis) {
  const Window& window = conv.as<primitive::Conv>()->window;
  WindowAxis along = window[axis];
  const int64_t taps = estimate(along.size);
  const int64_t positions = modest_size(along.positions, window.size());
  const int64_t size = graph.shape(conv.inputs[0])[axis + 2].as_integer().value_or(positions * along.stride);
  along.pad_before = along.pad_before.as_integer().value_or((taps - 1) * along.dilation / 2);
  double inside = 0;
  for (int64_t tap = 0; tap < taps; ++tap) {
    const auto [first, end] = positions_inside(along, size, tap);
    inside += static_cast<double>(estimate(max(min(end, positions) - max(first, 0), 0)));
  }
  return inside == 0 ? 1 : inside / static_cast<double>(positions) / static_cast<double>(taps);
}

bool may_skip_padding(const Lowering& lowering, const Node& conv) {
  if (is_integer_product(conv)) return true;
  const auto weights = as_real_constant(lowering, conv.inputs[1]);
  return weights && weights->is_finite();
}

}  // namespace ingot
