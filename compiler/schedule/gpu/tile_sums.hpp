#pragma once

#include <vector>

#include "compiler/schedule/gpu/fragments.hpp"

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
  TileSums(Lowering& lowering, const BlockTile& tile, Expr thread);

  /// Adds this thread's slice of the depth that the operands hold.
  void add_product(const SharedTile& left, const SharedTile& right) const;
  /// On tensor cores: adds the products of a fragment for each of the warp's units down, and one for each
  /// across.
  void add_products(const std::vector<Fragment>& rows, const std::vector<Fragment>& columns) const;
  /// Those of the warp's rows, at `k` of the depth.
  [[nodiscard]] std::vector<Fragment> left_fragments(const SharedTile& left, Expr k) const;
  [[nodiscard]] std::vector<Fragment> right_fragments(const SharedTile& right, Expr k) const;

  [[nodiscard]] const std::vector<Sum>& sums() const { return sums_; }
  /// The rows or the columns that they lie in.
  [[nodiscard]] Exprs distinct(Expr Sum::* axis) const;
  /// So many sums in turn lie in neighbouring columns.
  [[nodiscard]] int lanes() const { return lanes_; }
  /// Those from the `first` on, as a vector.
  [[nodiscard]] Expr vector_at(size_t first) const { return registers_[ramp(first, 1, lanes_)]; }
  [[nodiscard]] Expr slice() const { return slice_; }

 private:
  [[nodiscard]] Expr row_of(int64_t unit) const;
  [[nodiscard]] Expr column_of(int64_t unit) const;
  void add_floats(const SharedTile& left, const SharedTile& right, Expr k) const;
  void add_bytes(const SharedTile& left, const SharedTile& right, Expr k) const;

  Code& code_;
  BlockTile tile_;
  bool is_unrolled_;
  int lanes_;
  Expr lane_;  ///< in the warp, on tensor cores
  Expr worker_row_;
  Expr worker_column_;
  Expr slice_;
  Buffer registers_;
  std::vector<Sum> sums_;
};

}  // namespace ingot::gpu
