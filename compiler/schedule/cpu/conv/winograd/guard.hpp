// When Winograd's method is accurate enough for floats.
//
// It mixes all taps of a filter and all pixels of a tile, so each output of the tile errs in proportion to
// the largest of them. The plain sum errs in proportion to its own terms. The two agree if the filters are
// dense, which is known when compiling, and if the tile's pixels are of like size, which each run finds out.
#pragma once

#include "compiler/schedule/cpu/conv/winograd/tiling.hpp"
#include "compiler/schedule/lowering/strided_constant.hpp"

namespace ingot {

/// What the weights say about the terms that a pixel gives.
struct FilterProfile {
  std::string key;
  std::vector<float> channel_factors;  ///< which make the channels' inputs compare as their terms do
  int64_t blind_taps = 0;              ///< the most in one filter that ignore half of the channels
  /// How many times as strong a filter's taps are as the weaker half of them, at most. Those may be all that
  /// an output depends on, beside the padding or a hole.
  double peakedness = 1;
  /// Whether a window has so many weak taps that its mean says little of the pixels under its peak.
  bool has_narrow_peak = false;
};

inline constexpr double usual_peakedness = 2;  // that chance gives to a few channels

/// Of float32 filters. Gives nothing if they need the plain sum: because it would be exact, or because many
/// weights are zero.
std::optional<FilterProfile> profile_of(const StridedConstant& filters);

/// Measures the patch of one tile at a time. Pixels are given by their offsets in it, and may come again.
class TileGuard {
 public:
  TileGuard(Lowering& lowering, const Tiling& tiling, const FilterProfile& profile);

  void begin_tile();
  /// For a loop along the pixels.
  void measure_pixel(const Exprs& pixel, Expr channel, Expr value);

  /// Around a loop along the channels, which calls `measure_line` with the values of all these pixels.
  void begin_line(std::vector<Exprs> pixels);
  void measure_line(Expr channel, const Exprs& values);
  void end_line();

  /// Whether the tile needs the plain sum.
  Expr is_uneven(const Corner& corner);

 private:
  [[nodiscard]] Expr magnitude(Expr channel, Expr value) const;
  /// Gives a function that counts the taps outside the padding, for the window at an offset along `axis`.
  std::function<Expr(Expr)> taps_inside(const Corner& corner, size_t axis);
  Expr has_weak_pixel(Expr largest);
  Expr has_weak_window(const Corner& corner, Expr largest);

  Code& code_;
  const Tiling& tiling_;
  int lanes_;
  int64_t blind_taps_;
  bool has_narrow_peak_;
  double contrast_;  ///< how many times as large as those of a window a pixel may be
  Shape extents_;    ///< of the patch, with its rows padded to whole vectors
  Buffer factors_;
  Buffer magnitudes_;  ///< of each pixel, the largest over its channels
  std::vector<Exprs> line_;
  Exprs peaks_;  ///< of each pixel of the line, lane by lane
};

}  // namespace ingot
