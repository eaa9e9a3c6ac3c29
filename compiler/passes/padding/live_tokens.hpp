// The nodes with which a run finds its live tokens, and numbers them as the rows of a packed batch.
#pragma once

#include "compiler/ir/graph/builder.hpp"
#include "compiler/passes/padding/logit_bounds.hpp"
#include "compiler/passes/skip/row_wise.hpp"

namespace ingot {

/// Each sample has one range of live tokens, which is never empty, and takes in any holes of its mask.
class LiveTokens {
 public:
  /// The nodes read only early values.
  LiveTokens(Builder& builder, const TokenFlow& flow, const Logits& logits);

  /// From the batch to one sample that holds all live tokens.
  [[nodiscard]] Selection packing() const;
  /// A dead token gets the row of the nearest live one in its sample.
  [[nodiscard]] Expr row_of(Expr sample, Expr token) const;
  [[nodiscard]] Expr is_live(Expr sample, Expr token) const;
  /// A dead query sees only the first live key, so that attention has little to do for it.
  [[nodiscard]] Expr sees(Expr sample, Expr query, Expr key) const;

 private:
  void number_rows(Builder& builder, Expr is_needed);

  Batch batch_;
  Value first_;        ///< [samples]
  Value end_;          ///< [samples]
  Value end_of_keys_;  ///< [samples, length]
  Value row_;          ///< [samples, length]
  Value sample_of_;    ///< of each row
  Value token_of_;
  Expr rows_;
};

}  // namespace ingot
