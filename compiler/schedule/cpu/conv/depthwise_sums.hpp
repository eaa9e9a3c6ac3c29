// The sums of a depthwise convolution over a band. Vectors run along the channels, and a run of pixels is
// summed in registers, so that neighbouring windows share their loads.
//
// Bytes are summed as floats too, which is exact for the windows that `is_depthwise` admits.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "compiler/schedule/cpu/conv/band.hpp"
#include "compiler/schedule/cpu/conv/taps.hpp"
#include "compiler/schedule/cpu/matmul/panels.hpp"

namespace ingot {

/// The weights, with a column for each channel.
RightOperand depthwise_filters(const Graph& graph, const Node& conv);

class DepthwiseSums {
 public:
  /// The positions that these are given count from the first of the task's rows.
  struct Results {
    /// Takes the sums of one pixel, by their columns in the block.
    std::function<void(const Exprs& position, const std::function<Expr(Expr column)>& sum)> finish;
    std::function<void(const Exprs& position)> before_run;
    std::function<void(Expr row)> after_row;  ///< not for a convolution with one axis
  };

  DepthwiseSums(Lowering& lowering, const Stage& stage);

  /// In pixels, along the last axis.
  [[nodiscard]] int64_t run() const { return run_; }
  /// What a band must hold for these rows of the output: whole runs.
  [[nodiscard]] Box box_of(Piece rows) const;

  /// For the `number`-th block of channels, which is as wide as the tile.
  void emit(const Band& band, Slice rows, Tile block, Expr number, const Results& results);

 private:
  /// A run, for one vector of channels.
  struct Site {
    const Band& band;
    Exprs position;  ///< of its first pixel
    Expr first_row;
    Expr column;
    std::optional<int64_t> start;  ///< along the last axis, if it has code of its own
  };

  /// For each pixel one variable, or two that take its taps in turn.
  using Sums = std::vector<Exprs>;

  [[nodiscard]] bool clips(size_t axis) const;
  /// Where those runs start that reach into the padding, if they are few enough to have code of their own.
  [[nodiscard]] std::vector<int64_t> clipped_starts() const;
  /// Whether a pixel of the run needs a tap of the last axis.
  [[nodiscard]] bool needs(const Site& site, int64_t pixel, int64_t tap) const;
  [[nodiscard]] Expr weight(const Site& site, const Exprs& tap) const;

  /// What the lines of the window that are not `inside` add to each pixel.
  Expr padding_term(const Site& site, const std::vector<IndexRange>& inside);
  Sums starting_sums(const Site& site, Expr start);
  Exprs summed(const Site& site);
  void add_line(const Site& site, const Exprs& line, const Sums& sums);
  void add_taps(const Site& site, const Exprs& first, int64_t count, const Sums& sums);

  Lowering& lowering_;
  Code& code_;
  const Node& conv_;
  bool has_short_epilogue_;
  const Window& window_;
  Shape image_;   ///< of the input
  Shape pixels_;  ///< of the output
  Shape taps_;
  std::optional<int64_t> line_taps_;  ///< along the last axis, if they are unrolled
  bool skips_padding_;
  bool pads_with_zeros_;
  int64_t run_ = 1;
  PanelRun weights_;
  int64_t width_ = 0;  ///< of a block
};

}  // namespace ingot
