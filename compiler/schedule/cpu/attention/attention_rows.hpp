// Attention for a few queries, as in a step of decoding. That is bound by reading the keys and values, so
// they are read once, where they lie, for all the query heads that share them.
#pragma once

#include "compiler/schedule/lowering/lowering.hpp"
#include "compiler/schedule/lowering/matrices.hpp"

namespace ingot {

/// How many neighbouring matrices of both products have the same right operand.
int64_t heads_sharing(Lowering& lowering, const Matrices& scores, const Matrices& mix);

class AttentionRows {
 public:
  /// Up to here, reading the keys again for each query is cheaper than staging them.
  static constexpr int64_t most_queries = 6;

  AttentionRows(Lowering& lowering, const Group& group, const Matrices& scores, const Matrices& mix,
                int64_t sharing);

  /// Whether each key and each value is contiguous.
  [[nodiscard]] bool applies() const;
  [[nodiscard]] Expr task_count() const { return scores_.count / heads_ * scores_.rows; }
  /// How many rows of scores a task has: one query, of this many heads.
  [[nodiscard]] int64_t heads() const { return heads_; }

  /// `score` is the place for a row's score of a key. `normalize` turns the scores of a row, given with its
  /// head and its query, into weights.
  using Place = std::function<Expr(Expr row, Expr key)>;
  void emit(Expr task, const Place& score,
            const std::function<void(Expr row, Expr head, Expr query)>& normalize) const;

 private:
  [[nodiscard]] Expr key_element(Expr head, Expr key, Expr k) const;
  [[nodiscard]] Expr value_element(Expr head, Expr key, Expr column) const;
  void for_each_set_of_keys(const std::function<void(const Exprs& keys)>& visit,
                            const Code::Body& after_block = {}) const;
  void emit_scores(Expr first_head, Expr query, const Place& score) const;
  void emit_mix(Expr first_head, Expr query, const Place& weight) const;

  Lowering& lowering_;
  Code& code_;
  const Group& group_;
  const Matrices& scores_;
  const Matrices& mix_;
  int64_t heads_;
};

}  // namespace ingot
