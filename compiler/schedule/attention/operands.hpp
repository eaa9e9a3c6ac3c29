// The queries, keys and values of a chain of attention, and where its results go.
#pragma once

#include "compiler/schedule/lowering/lowering.hpp"
#include "compiler/schedule/lowering/matrices.hpp"

namespace ingot {

/// A head is numbered through all of their axes.
class AttentionOperands {
 public:
  AttentionOperands(Lowering& lowering, const Group& group);

  Lowering& lowering;
  const Matrices scores;
  const Matrices mix;

  [[nodiscard]] Expr query(Expr head, Expr query, Expr k) const;
  [[nodiscard]] Expr key(Expr head, Expr key, Expr k) const;
  [[nodiscard]] Expr value(Expr head, Expr key, Expr column) const;
  /// Emits all that follows the second product.
  void finish(Expr head, Expr query, Expr column, Expr result) const;

  /// The most neighbouring heads, up to `limit`, that always have the same keys and values.
  [[nodiscard]] int64_t heads_sharing(int64_t limit = INT64_MAX) const;
  /// Whether vectors along a key are loaded, rather than gathered.
  [[nodiscard]] bool has_contiguous_keys() const;

 private:
  [[nodiscard]] int64_t count_sharing_heads() const;

  int64_t sharing_ = count_sharing_heads();
};

}  // namespace ingot
