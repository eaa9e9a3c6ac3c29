#include "compiler/schedule/cpu/attention/key_block.hpp"

#include <bit>
#include <limits>

namespace ingot {
namespace {

constexpr int64_t side = Visibility::side;
constexpr int64_t most_head_bytes = 3 << 20;  // a core's share of the last cache

}  // namespace

KeyBlock::KeyBlock(const AttentionOperands& operands, const AttentionForm& form, int64_t tiles)
    : operands_(operands), form_(form), code_(operands.lowering.code) {
  const Expr row_bytes =
      (stride_of(operands.scores.depth) + stride_of(operands.mix.columns)) * size_of(DType::float32);
  // Gathering the keys again for each task would take longer than multiplying them.
  holds_head_ = !operands.has_contiguous_keys() || form.keys() * row_bytes <= most_head_bytes;
  slots_ = select(holds_head_, form.key_tiles(), min(form.key_tiles(), tiles));
  const Expr rows = slots_ * side;
  keys_ = code_.buffer("keys", DType::float32, rows * stride_of(operands.scores.depth), Scope::scratch);
  values_ = code_.buffer("values", DType::float32, rows * stride_of(operands.mix.columns), Scope::scratch);
  held_ = code_.buffer("held", DType::index, slots_, Scope::scratch);
  if (form.mask) is_spoiled_ = code_.buffer("spoiled", DType::boolean, slots_, Scope::scratch);
  code_.unless_staged(0,
                      [&] { code_.loop("slot", slots_, [&](Expr slot) { code_.store(held_[slot], -1); }); });
}

Expr KeyBlock::stage(Expr head, Expr first_tile, Expr first_slot, Expr keys) const {
  const Expr is_spoiled = form_.mask ? code_.let("spoiled", false) : false;
  code_.loop("tile", ceil_div(keys, side), [&](Expr step) {
    const Expr tile = code_.let_index("tile", first_tile + step, form_.key_tiles());
    const Expr slot = code_.let_index("slot", first_slot + step, slots_);
    const Expr name = head / operands_.heads_sharing() * form_.key_tiles() + tile;
    code_.branch(ne(held_[slot], name), [&] {
      copy_tile(head, tile, slot);
      code_.store(held_[slot], name);
    });
    if (form_.mask) code_.assign(is_spoiled, is_spoiled || is_spoiled_[slot]);
  });
  return is_spoiled;
}

void KeyBlock::copy_tile(Expr head, Expr tile, Expr slot) const {
  const int lanes = operands_.lowering.target.lanes;
  const Expr length = Piece{form_.keys(), side, tile}.length();
  // The bits of magnitudes are in their order, with infinity and NaN last.
  const Expr largest = form_.mask ? code_.let("largest", splat(cast(DType::int32, 0), lanes)) : Expr();
  code_.loop("key", length, [&](Expr step) {
    const Expr source = code_.let_index("key", tile * side + step, form_.keys());
    const Expr row = slot * side + step;
    code_.vector_loop("k", operands_.scores.depth, lanes,
                      [&](Expr k) { code_.store(key(row, k), operands_.key(head, source, k)); });
    code_.vector_loop("column", operands_.mix.columns, lanes, [&](Expr column) {
      const Expr element = code_.let("value", operands_.value(head, source, column));
      code_.store(value(row, column), element);
      if (form_.mask) code_.assign(largest, max(largest, bitcast(DType::int32, abs(element))));
    });
  });
  constexpr auto infinity = std::bit_cast<int32_t>(std::numeric_limits<float>::infinity());
  if (form_.mask) code_.store(is_spoiled_[slot], reduce_lanes(Op::max, largest) >= infinity);
}

}  // namespace ingot
