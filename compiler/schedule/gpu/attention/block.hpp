// A block takes some queries of one head, and walks along the tiles of keys that they see, with an online
// softmax. This is what its two forms share: with tensor cores, and without.
#pragma once

#include <functional>
#include <optional>

#include "compiler/schedule/attention/sight.hpp"
#include "compiler/schedule/gpu/team.hpp"
#include "compiler/schedule/gpu/tile_sums.hpp"

namespace ingot::gpu {

class AttentionBlock {
 public:
  /// Of a row of the block.
  using RowValue = std::function<Expr(Expr row)>;
  using TileVisit = std::function<void(Expr tile, Expr is_clear)>;

  AttentionBlock(Lowering& lowering, const Group& group);

  /// Whether there are tiles that fit the GPU. If so, this takes some, and makes the kernel's grid.
  bool start();

  /// A team for each row.
  [[nodiscard]] Teams row_teams() const;
  /// Past the last, these give the last.
  [[nodiscard]] Expr query_at(Expr row) const;
  [[nodiscard]] Expr key_at(Expr number) const;
  /// `formula` is one of the form's.
  [[nodiscard]] Expr logit_of(Expr formula, Expr query, Expr key, Expr score) const;

  /// Visits the tiles that the block sees, and then the hidden ones if they may have some weight after all.
  /// All threads ask for `highest` together: it is the highest logit so far, in the row of the thread's team.
  void for_each_tile(const SharedTile& query_tile, const RowValue& highest, const TileVisit& visit) const;

  /// Finishes the sums of values, each with the `final_factor` of its row.
  void write(const TileSums& sums, const RowValue& factor) const;

  Lowering& lowering;
  const AttentionForm& form;

 private:
  [[nodiscard]] Expr needs_hidden_keys(Expr ceiling, const SharedTile& query_tile,
                                       const RowValue& highest) const;

  const Group& group_;
  Code& code_ = lowering.code;
  Matrices scores_{lowering.graph, group_.stages[0], false};
  Matrices mix_{lowering.graph, group_.stages[2], false};

 public:
  Factor queries = left_factor(lowering, scores_);
  Factor keys = right_factor(lowering, scores_);
  Factor values = right_factor(lowering, mix_);
  AttentionTiles tiles;
  Expr thread;
  Expr head;
  Expr first_query;
};

void emit_plain_attention(AttentionBlock& block);
void emit_tensor_core_attention(AttentionBlock& block);

}  // namespace ingot::gpu
