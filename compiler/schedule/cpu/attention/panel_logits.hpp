// Turns the scores of a panel of queries into logits, a tile of keys at a time.
#pragma once

#include <functional>

#include "compiler/fusion/attention/form.hpp"
#include "compiler/schedule/lowering/lowering.hpp"

namespace ingot {

/// Neighbouring queries of one head, one to a lane. Lanes past the last query repeat it.
struct QueryPanel {
  Expr head;
  Expr first_query;
  int64_t width = 1;

  [[nodiscard]] Expr query(const AttentionForm& form, Expr lane) const {
    return min(first_query + lane, form.queries() - 1);
  }
};

/// Gives the logits of a key, which is counted from the tile's first, from its `scores`. Both are vectors.
using TileLogits = std::function<Expr(Expr key, Expr scores)>;

/// `logit` is one of the form's formulas. Masks and biases lie along the keys, so its terms that depend on
/// the query are worked out along those now, and transposed.
TileLogits prepare_logits(Lowering& lowering, const AttentionForm& form, Expr logit, const QueryPanel& panel,
                          Expr first_key, Expr keys);

}  // namespace ingot
