// Filters that are transformed as the kernel runs. Memory then holds and sends only the plain taps, which are
// a quarter as many for 3x3. One row of points for a few channels is staged at a time, and multiplied while
// it is in the first-level cache.
#pragma once

#include "compiler/schedule/cpu/conv/winograd/tiling.hpp"
#include "compiler/schedule/cpu/matmul/product.hpp"

namespace ingot {

class StagedFilters {
 public:
  /// A factor of a panel's line, for a tap and a step along the channels.
  using Taps = std::function<Expr(const Exprs& tap, Expr step, Expr column)>;
  /// Takes the transformed filters of one point, as a panel.
  using Use = std::function<void(Expr point, const PanelRun& filters)>;

  StagedFilters(Code& code, const Tiling& tiling, const MicroKernel& kernel, Tile tile, int64_t most_steps);

  /// Goes through the points at which a part of the filters is not zero.
  void for_each_point(const Taps& taps, const Exprs& part, Expr steps, const Use& use) const;

 private:
  struct Walk;

  void descend(const Walk& walk, size_t level, const Taps& taps, const Exprs& point) const;
  void copy(const Walk& walk, const Shape& extents, const Taps& from, const Taps& to) const;
  void stage_row(const Walk& walk, const Taps& taps) const;
  void use_row(const Walk& walk, const Exprs& point) const;
  void for_each_vector(Expr steps, const std::function<void(Expr step, Expr column)>& visit) const;

  Code& code_;
  const Tiling& tiling_;
  std::vector<size_t> axes_ = tiling_.transformed_axes();
  DType dtype_;
  int lanes_;
  int64_t line_;  ///< the factors of a step
  int64_t most_steps_;
  Buffer row_;  ///< [point][step][column]
};

}  // namespace ingot
