// The transformed inputs of a task's tiles, in scratch memory. For each point they are the left operand of a
// product, whose depth is the parts and the channels.
#pragma once

#include "compiler/schedule/cpu/conv/winograd/cost_model.hpp"
#include "compiler/schedule/cpu/conv/winograd/guard.hpp"

namespace ingot {

class TransformedInputs {
 public:
  /// For blocks of so many `tiles`. Floats have a `profile`.
  TransformedInputs(Lowering& lowering, const Node& conv, const WinogradProblem& problem,
                    const Tiling& tiling, const WinogradBlocking& blocking, Expr tiles,
                    const FilterProfile* profile);

  void fill(Expr tile, const Corner& corner);

  /// If the depth is taken in chunks, each is a piece of the channels of one part, and the parts take turns.
  [[nodiscard]] Expr at(Expr chunk, Expr point, Expr tile, Expr k) const;
  /// Whether the tile needs the plain sum.
  [[nodiscard]] Expr is_uneven(Expr tile) const { return guard_ ? is_uneven_[tile] : false; }
  /// An element of a tile's patch, as it is. `is_whole` promises that it is not in the padding.
  [[nodiscard]] Expr read(const Corner& corner, const Exprs& pixel, Expr channel,
                          bool is_whole = false) const;

 private:
  /// Gives the place of a value of the tile, for some channels or all of the depth.
  using Place = std::function<Expr(const Exprs& indices, Expr k)>;

  [[nodiscard]] Expr is_inside(const Corner& corner, const Exprs& pixel) const;
  [[nodiscard]] Exprs pixel_of(const Exprs& part, Exprs indices) const;
  [[nodiscard]] Expr in_tile(const Exprs& indices, Expr k) const;
  void transform_part(Expr tile, const Corner& corner, const Exprs& part, const Piece& channels);
  void gather_parts(const Corner& corner);
  /// Along the transformed axes from the `first`-th on.
  void transform_rest(size_t first, Expr count, const Place& result);

  Lowering& lowering_;
  Code& code_;
  const Node& conv_;
  const Tiling& tiling_;
  std::vector<size_t> axes_ = tiling_.transformed_axes();
  DType dtype_;
  int lanes_;
  int64_t channels_;
  int64_t part_depth_;  ///< the channels, in whole steps
  int64_t chunk_;
  bool gathers_parts_;
  int64_t parts_ = tiling_.count(&TiledAxis::parts);
  int64_t points_ = tiling_.count(&TiledAxis::points);
  int64_t row_length_ = chunk_ != 0 ? chunk_ : parts_ * part_depth_;
  Expr point_stride_;
  int64_t block_;  ///< of the channels, which are transformed together
  Buffer buffer_;  ///< [chunk][point][tile][k]
  Buffer tile_;    ///< [input...][k], which is transformed in place
  std::optional<TileGuard> guard_;
  Buffer is_uneven_;  ///< [tile]
};

}  // namespace ingot
