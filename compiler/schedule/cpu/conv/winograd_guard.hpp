// When Winograd's method is accurate enough for floats.
//
// It mixes all taps of a filter and all pixels of a tile, so each output of the tile errs in proportion to
// the largest of them. The plain sum errs in proportion to its own terms. The two agree if the filters are
// dense, which is known when compiling, and if the tile's pixels are of like size, which each run finds out.
#pragma once

#include "compiler/schedule/lowering/strided_constant.hpp"

namespace ingot {

/// For each channel of these float32 filters, a factor that makes its inputs compare as their terms do. Gives
/// nothing if the filters need the plain sum: because it would be exact, or because many weights are zero.
std::optional<std::vector<float>> channel_factors(const StridedConstant& filters);

/// Measures the pixels of one tile at a time.
class TileGuard {
 public:
  TileGuard(Lowering& lowering, const std::string& key, std::vector<float> factors, int64_t side, int lanes);

  /// Around the loop over the channels of column `x`, which calls `measure` with all its rows.
  void begin_column();
  void measure(Expr channel, const Exprs& column);
  void end_column(Expr x);

  /// Whether the tile needs the plain sum. Only `rows` by `columns` of its outputs are wanted.
  Expr is_uneven(Expr rows, Expr columns);

 private:
  Code& code_;
  int64_t side_;
  int64_t size_ = side_ + 2;
  int lanes_;
  Buffer factors_;
  Buffer magnitudes_;  ///< of each pixel, the largest over its channels
  Exprs peaks_;        ///< of each row of the column, lane by lane
};

}  // namespace ingot
