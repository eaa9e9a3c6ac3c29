#include "compiler/schedule/attention/sight.hpp"

#include <algorithm>

#include "compiler/schedule/attention/softmax.hpp"

namespace ingot {
namespace {

constexpr int64_t side = Visibility::side;

Expr plane_of(const AttentionForm& form, Expr head) {
  const Visibility& visibility = *form.visibility;
  Exprs indices = unflatten(head, form.heads());
  for (size_t axis = 0; axis < indices.size(); ++axis)
    indices[axis] = visibility.planes[axis] == 1 ? 0 : indices[axis] / visibility.repeats[axis];
  return flatten(indices, visibility.planes);
}

}  // namespace

Sight::Sight(Lowering& lowering, const AttentionForm& form, Expr first_head, int64_t heads, Expr first_query,
             int64_t queries)
    : lowering_(lowering), form_(form) {
  if (!form.visibility) return;
  const bool is_aligned = queries % side == 0 || side % queries == 0;
  for (int64_t head = 0; head < heads; ++head) {
    for (int64_t offset = 0; offset < queries + (is_aligned ? 0 : side - 1); offset += side) {
      const Expr query = min(first_query + std::min(offset, queries - 1), form.queries() - 1);
      const Expr row = plane_of(form, first_head + head) * ceil_div(form.queries(), side) + query / side;
      if (std::ranges::count(rows_, row) == 0) rows_.push_back(row);
    }
  }
  for (Expr& row : rows_)
    row = lowering.code.let_index("sight", row, lowering.graph.shape(form.visibility->tiles)[0]);
}

TileSpan Sight::span() const {
  const Expr tiles = form_.key_tiles();
  if (!form_.visibility) return {0, tiles};
  TileSpan span{tiles, 0};
  for (const Expr row : rows_) {
    const auto bound = [&](int which) {
      return cast(DType::index, lowering_.read({form_.visibility->spans, {row, which}}));
    };
    span = {min(span.first, bound(0)), max(span.end, bound(1))};
  }
  return span;
}

Expr Sight::is_for_all(Visibility::Tile kind, Expr tile) const {
  Expr holds = form_.visibility.has_value();
  for (const Expr row : rows_) {
    const Expr entry = lowering_.read({form_.visibility->tiles, {row, min(tile, form_.key_tiles() - 1)}});
    holds = holds && eq(entry, static_cast<int>(kind));
  }
  return holds;
}

Expr Sight::is_hidden(Expr tile) const { return is_for_all(Visibility::Tile::hidden, tile); }

Expr Sight::is_clear(Expr tile) const { return is_for_all(Visibility::Tile::clear, tile); }

Expr Sight::ceiling() const {
  Expr highest = minus_infinity();
  for (const Expr row : rows_) highest = max(lowering_.read({form_.visibility->ceilings, {row}}), highest);
  return highest;
}

void for_each_run(Code& code, const AttentionForm& form, TileSpan span, int64_t most_tiles,
                  const std::function<Expr(Expr)>& is_taken, const std::function<void(Expr, Expr)>& visit) {
  const auto visit_up_to = [&](Expr first, Expr end) {
    visit(first, code.let_index("keys", min(end * side, form.keys()) - first * side, most_tiles * side + 1));
  };
  const Expr tile = code.let("tile", span.first);
  const Expr end = code.let("end", span.end);
  code.repeat(tile < end, [&] {
    const Expr first = code.let("first", tile);
    const Expr limit = code.let("limit", min(end, first + most_tiles));
    if (is_taken(tile) == true) {
      code.assign(tile, limit);
      return visit_up_to(first, tile);
    }
    const Code::Body advance = [&] { code.assign(tile, tile + 1); };
    code.repeat(tile < limit && is_taken(tile), advance);
    code.branch(tile > first, [&] { visit_up_to(first, tile); }, advance);
  });
}

}  // namespace ingot
