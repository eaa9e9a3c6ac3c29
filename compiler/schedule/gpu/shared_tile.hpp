// A part of an operand in shared memory, and how a block brings it there.
#pragma once

#include <string_view>
#include <vector>

#include "compiler/schedule/gpu/factor.hpp"
#include "compiler/target/gpu_cost_model.hpp"

namespace ingot::gpu {

struct SharedTile {
  SharedTile(Unit unit, int64_t lines, int64_t depth, bool runs_along_depth = true)
      : unit(unit), dtype(unit.dtype), lines(lines), depth(depth), runs_along_depth(runs_along_depth) {}

  /// How many elements lie side by side, and how many such runs there are.
  [[nodiscard]] int64_t run_length() const { return runs_along_depth ? depth : lines; }
  [[nodiscard]] int64_t run_count() const { return runs_along_depth ? lines : depth; }
  [[nodiscard]] int64_t elements() const { return run_count() * unit.stride(run_length()); }

  /// This tile, in memory of its own.
  [[nodiscard]] SharedTile allocated(Code& code, std::string_view hint) const;
  [[nodiscard]] SharedTile moved(Expr distance) const;

  /// Where an element lies in the buffer. Its neighbours in the run follow it, up to a multiple of 16 bytes.
  [[nodiscard]] Expr offset(Expr line, Expr k) const;
  Expr operator()(Expr line, Expr k, int lanes = 1) const { return buffer[ramp(offset(line, k), 1, lanes)]; }

  Unit unit;
  DType dtype;  ///< The buffer's type may differ from this in its sign.
  int64_t lines;
  int64_t depth;
  bool runs_along_depth;
  bool is_copied = false;  ///< in the background, rather than through registers
  bool is_tf32 = false;    ///< whether its elements have been rounded to that
  Buffer buffer;
  Expr start = 0;
};

/// A tile for the left or the right operand of `unit`. It lies as `factor` does, if the unit can take that.
SharedTile left_tile(const Gpu& gpu, Unit unit, const Factor& factor, int64_t lines, int64_t depth);
SharedTile right_tile(const Gpu& gpu, Unit unit, const Factor& factor, int64_t lines, int64_t depth);

/// Copies in two steps, so that the block can compute while its loads are under way. What lies past the
/// factor's edges becomes zero.
class TileLoader {
 public:
  /// For the lines of `matrix` from `first_line` on, which must be a multiple of the tile's.
  TileLoader(Code& code, Expr thread, const Factor& factor, SharedTile tile, Expr matrix, Expr first_line);

  /// Starts the loads of the `step`-th tile along the depth, which go `distance` elements past the tile.
  /// Gives the second step, which does any arithmetic on them and stores the results. If the tile
  /// `is_copied`, that is nothing, and the loads are an `async` block.
  [[nodiscard]] Code::Body fetch(Expr step, Expr distance = 0) const;

 private:
  /// One vector of the tile, as a thread sees it.
  struct Share {
    Expr is_in_tile;
    Expr line;  ///< in the tile, as is k
    Expr k;
    Expr has_line;
    Exprs line_indices;
  };

  /// A share's element in `lane`, which is masked unless it is inside the factor.
  struct Element {
    Expr lane;
    Expr is_inside;
    Expr value;
  };

  [[nodiscard]] Share share_of(Expr number) const;
  [[nodiscard]] Exprs depth_indices(Expr step, Expr k) const;
  [[nodiscard]] Element element_of(const Share& share, Expr step) const;
  [[nodiscard]] Element in_registers(Element element) const;
  [[nodiscard]] Code::Body storing(const Share& share, const Element& element, Expr distance) const;

  Code& code_;
  const Factor& factor_;
  SharedTile tile_;
  Expr matrix_;

  bool is_along_depth_;
  int lanes_;
  std::vector<Share> shares_;
};

}  // namespace ingot::gpu
