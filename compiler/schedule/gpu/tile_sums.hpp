#pragma once

#include "compiler/schedule/gpu/shared_tile.hpp"

namespace ingot::gpu {

/// A thread's share of a block's tile of a product, in its registers. A worker's units are spread evenly over
/// the tile, so that neighbouring workers read neighbouring lines.
class TileSums {
 public:
  struct Sum {
    Expr place;
    Expr row;  ///< in the tile, as is the column
    Expr column;
    int64_t band = 0;
  };

  /// They start at zero.
  TileSums(Code& code, const BlockTile& tile, Expr thread);

  /// Adds this thread's slice of the depth that the operands hold.
  void add_product(const SharedTile& left, const SharedTile& right) const;

  [[nodiscard]] const std::vector<Sum>& sums() const { return sums_; }
  [[nodiscard]] Expr slice() const { return slice_; }

 private:
  [[nodiscard]] Expr row_of(int64_t unit) const;
  [[nodiscard]] Expr column_of(int64_t unit) const;
  void add_floats(const SharedTile& left, const SharedTile& right, Expr k) const;
  void add_bytes(const SharedTile& left, const SharedTile& right, Expr k) const;
  void add_by_warp(const SharedTile& left, const SharedTile& right, Expr k) const;

  Code& code_;
  BlockTile tile_;
  Expr lane_;  ///< in the warp, on tensor cores
  Expr worker_row_;
  Expr worker_column_;
  Expr slice_;
  Buffer registers_;
  std::vector<Sum> sums_;
};

}  // namespace ingot::gpu
