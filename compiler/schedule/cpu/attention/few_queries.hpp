// Attention for a few queries, as in a step of decoding. That is bound by reading the keys and values, so
// they are read once, where they lie, for all the query heads that share them. A task takes one query of
// those heads, and one of the form's parts of the keys that it sees.
#pragma once

#include <functional>

#include "compiler/schedule/attention/operands.hpp"
#include "compiler/schedule/attention/sight.hpp"

namespace ingot {

class FewQueries {
 public:
  /// For the queries from `first_query` on.
  FewQueries(const AttentionOperands& operands, const AttentionForm& form, Expr first_query);

  [[nodiscard]] Expr task_count() const { return element_count(tasks_); }
  void emit(Expr task);

 private:
  /// What follows a row's sums of values, as in the results of a part.
  enum Extra : uint8_t { highest, total };

  [[nodiscard]] Expr score(Expr row, Expr key) const;
  [[nodiscard]] Expr sum(Expr row, Expr column) const { return sums_[row * (columns_ + 2) + column]; }
  [[nodiscard]] Expr extra(Expr row, Extra which) const { return sum(row, columns_ + int{which}); }

  [[nodiscard]] Expr skips_hidden_keys(const Sight& sight) const;
  void for_each_set_of_keys(Expr count, const std::function<void(const Exprs& keys)>& visit,
                            const Code::Body& after_block = {}) const;
  void score_key_by_key(Expr first_key, Expr count) const;
  void score_along_keys(Expr first_key, Expr count) const;
  void mix(Expr first_key, Expr count) const;
  void take(Expr first_key, Expr count) const;
  [[nodiscard]] Expr weigh(Expr row, Expr first_key, Expr count) const;
  void mix_term_by_term(Expr first_key, Expr count) const;
  void finish(Expr part) const;

  const AttentionOperands& operands_;
  const AttentionForm& form_;
  Lowering& lowering_;
  Code& code_;
  int lanes_;
  Expr depth_;
  Expr columns_;
  int64_t heads_;  ///< of a task, each of which has a row in its buffers
  Expr first_query_;
  Shape tasks_;

  Expr first_head_;
  Expr query_;
  Buffer queries_;
  Buffer scores_;  ///< of one run of keys, as are the mixed values
  Buffer mixed_;
  Buffer latest_;  ///< the same of a block of that run
  Buffer sums_;
};

}  // namespace ingot
