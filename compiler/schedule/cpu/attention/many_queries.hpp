// Attention with a query in each lane. Both products are transposed:
//
//     scores [key][query]    = keys [key][k]        x queries [k][query]
//     sums [column][query]  += values [key][column] x weights [key][query]
//
// So keys and values are only broadcast from and need no transposing, and the softmax never combines lanes. A
// task takes some panels of queries of one head, and walks along the keys a block at a time. Each panel
// multiplies only the tiles that it sees.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>

#include "compiler/schedule/attention/sight.hpp"
#include "compiler/schedule/cpu/attention/key_block.hpp"
#include "compiler/schedule/cpu/attention/panel_logits.hpp"
#include "compiler/schedule/cpu/matmul/product.hpp"

namespace ingot {

class ManyQueries {
 public:
  ManyQueries(const AttentionOperands& operands, const AttentionForm& form);

  /// How many of the first queries it takes.
  [[nodiscard]] Expr query_count() const { return query_count_; }
  [[nodiscard]] Expr task_count() const { return tasks_.count(); }
  void emit(Expr task);

 private:
  struct Panel : QueryPanel {
    Expr slot;  ///< among the task's
  };
  /// Neighbouring keys that a panel takes at once.
  struct Run {
    Expr first_tile;
    Expr keys;
    Expr first_row;   ///< in the block
    Expr is_spoiled;  ///< whether a value is not finite
  };
  /// A softmax so far, for each panel: a row for each column of the values, and then these.
  enum Row : uint8_t { total, highest, rows_after_columns };

  [[nodiscard]] Expr lanes_at(const Buffer& buffer, Expr row) const;
  [[nodiscard]] Expr state_row(const Panel& panel, Expr column) const;
  [[nodiscard]] Expr state(const Buffer& buffer, const Panel& panel, Row row) const;
  [[nodiscard]] Sight sight_of(const Panel& panel) const;
  [[nodiscard]] TileSpan span_of(const Panel& panel) const;
  void for_each_panel(const std::function<void(const Panel&)>& visit) const;

  void emit_block(Expr block, std::optional<Slice> units);
  void start(const Panel& panel) const;
  void clear(const Buffer& buffer, const Panel& panel) const;
  void emit_round(Expr takes_hidden) const;
  [[nodiscard]] TileSpan note_spans(Expr takes_hidden) const;
  [[nodiscard]] Expr needs_hidden_keys(const Panel& panel, const Sight& sight) const;
  [[nodiscard]] Expr largest_key() const;
  void score(const Panel& panel, const Run& run) const;
  [[nodiscard]] Expr weigh(const Panel& panel, const Sight& sight, const Run& run) const;
  void mix(const Panel& panel, const Run& run, Expr shrink) const;
  void join_sums(const Panel& panel, const Buffer& to) const;
  void finish(const Panel& panel) const;

  const AttentionOperands& operands_;
  const AttentionForm& form_;
  Lowering& lowering_;
  Code& code_;
  Expr depth_;
  Expr columns_;
  Tile tile_;
  Tile value_tile_;
  int width_;  ///< of a panel
  Expr query_count_;
  Piece panels_;  ///< of a block
  Tasks tasks_;
  Expr is_long_;  ///< whether the sums need a second level

  Expr head_;
  std::optional<KeyBlock> block_;
  Buffer spans_;
  Buffer queries_;
  Buffer sums_;
  Buffer carried_;
  Buffer weights_;
  Buffer rows_;  ///< of a panel, on the way into or out of the lanes
};

}  // namespace ingot
