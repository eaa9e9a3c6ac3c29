// The keys that a block of queries can see, as a kernel reads that from the form's Visibility. Without one,
// the block sees all tiles.
#pragma once

#include <functional>

#include "compiler/fusion/attention/form.hpp"
#include "compiler/schedule/lowering/lowering.hpp"

namespace ingot {

/// Some tiles of keys. There are none if the end is not past the first.
struct TileSpan {
  Expr first;
  Expr end;
};

class Sight {
 public:
  /// Of some neighbouring heads, and a block of `queries` that starts at a multiple of that number.
  Sight(Lowering& lowering, const AttentionForm& form, Expr first_head, int64_t heads, Expr first_query,
        int64_t queries);

  /// Outside it, all tiles are hidden.
  [[nodiscard]] TileSpan span() const;
  /// From the whole block. A tile past the last counts as the last.
  [[nodiscard]] Expr is_hidden(Expr tile) const;
  [[nodiscard]] Expr is_clear(Expr tile) const;
  /// The highest bias in the hidden tiles.
  [[nodiscard]] Expr ceiling() const;

 private:
  [[nodiscard]] Expr is_for_all(Visibility::Tile kind, Expr tile) const;

  Lowering& lowering_;
  const AttentionForm& form_;
  Exprs rows_;  ///< of the summary
};

/// Visits the keys of each run of up to `most_tiles` neighbouring tiles of `span` that are taken.
void for_each_run(Code& code, const AttentionForm& form, TileSpan span, int64_t most_tiles,
                  const std::function<Expr(Expr tile)>& is_taken,
                  const std::function<void(Expr first_tile, Expr keys)>& visit);

/// The kernel that writes the form's Visibility. A task takes a row of tiles.
void emit_visibility(Lowering& lowering, const AttentionForm& form);

}  // namespace ingot
