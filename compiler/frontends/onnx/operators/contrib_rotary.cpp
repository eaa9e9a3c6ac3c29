// ONNX Runtime's rotary embeddings, which look their angles up in two tables.
#include "compiler/frontends/onnx/operators/attention.hpp"
#include "compiler/frontends/onnx/operators/operands.hpp"
#include "compiler/ops/core/indexing.hpp"

namespace ingot {
namespace {

/// Gives each token's cosines or sines, as [batch, sequence, pairs], from a table with a column for each
/// pair.
using AngleLookup = std::function<Value(Value table, Value heads)>;

Value rotate_by_tables(const OnnxNode& node, const AngleLookup& look_up) {
  // It only lets a sequence be longer than the tables, which the positions' own check makes safe anyway.
  node.ignore<int64_t>("is_packed_batching");
  const Value x = as_real(node.input(0));
  const Expr cached_pairs = expect_rank(node.input(2), 2, "cos_cache").dim(1);
  const bool is_partial = node.attr("rotary_embedding_dim", 0) != 0;
  const Expr count = is_partial || node.attr("num_heads", 0) != 0 ? count_attr(node, "num_heads")
                                                                  : x.dim(-1) / (2 * cached_pairs);
  const Value heads = x.rank() == 4 ? x : split_heads(x, count);
  const Expr pairs = is_partial ? count_attr(node, "rotary_embedding_dim") / 2 : heads.dim(3) / 2;
  node.graph().require(pairs <= cached_pairs, "{} pairs are rotated, but the cache has {}",
                       {pairs, cached_pairs});

  const auto angles = [&](size_t position) {
    const Value table = require_shape(node.input(position), {any_size, cached_pairs}, "a cache");
    return look_up(slice(table, 1, 0, pairs), heads);
  };
  const Value y = rotate(heads, angles(2), angles(3), node.flag("interleaved"));
  return x.rank() == 4 ? y : merge_heads(y);
}

Value rotary_embedding(OnnxNode& node) {
  if (node.attr("scale", 1.0F) != 1) refuse("a scale is not supported: ONNX Runtime ignores it");
  const Value positions = integers(node.input(1), "position_ids");
  return rotate_by_tables(node, [&](Value table, Value heads) {
    if (positions.rank() >= 2) return rows_at(table, positions);
    const Value first = single(positions, "position_ids");
    return rows_at(table, compute(node.graph(), {1, heads.dim(2)},
                                  [&](const Exprs& i) { return first() + cast(first.dtype(), i[1]); }));
  });
}

/// A token has three positions, in time, height and width, and each turns its own section of the pairs.
Value multimodal_rotary_embedding(OnnxNode& node) {
  const Ints sections = axis_attr(node, "mrope_section", 3, 0);
  const bool alternates = node.flag("mrope_layout");
  const auto axis_of = [&](Expr pair) {
    if (!alternates) return select(pair < sections[0], 0, select(pair < sections[0] + sections[1], 1, 2));
    const auto takes = [&](int axis) { return eq(pair % 3, axis) && pair < 3 * sections[axis]; };
    return select(takes(1), 1, select(takes(2), 2, 0));
  };
  return rotate_by_tables(node, [&](Value table, Value heads) {
    node.graph().require_equal(sections[0] + sections[1] + sections[2], table.dim(1),
                               "the sum of mrope_section and the number of pairs");
    const Value positions = require_shape(integers(node.input(1), "position_ids"),
                                          {3, heads.dim(0), heads.dim(2)}, "position_ids");
    const Value rows = rows_at(table, positions);
    const Value chosen = compute(node.graph(), part_of(rows.shape(), 1),
                                 [&](const Exprs& i) { return rows(axis_of(i[2]), i[0], i[1], i[2]); });
    return chosen * node.attr("scale", 1.0F);
  });
}

constexpr auto operators = std::to_array<Operator>({
    {"com.microsoft.MRotaryEmbedding", multimodal_rotary_embedding},
    {"com.microsoft.RotaryEmbedding", rotary_embedding},
});

}  // namespace

OperatorFamily contrib_rotary_operators() { return {"ONNX Runtime's rotary embeddings", operators}; }

}  // namespace ingot
