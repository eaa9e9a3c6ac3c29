// A part of an operand in shared memory, and how a block brings it there.
#pragma once

#include "compiler/schedule/gpu/factor.hpp"
#include "compiler/target/gpu_cost_model.hpp"

namespace ingot::gpu {

struct SharedTile {
  SharedTile(Unit unit, int64_t lines, int64_t depth)
      : dtype(unit.dtype), lines(lines), depth(depth), stride(unit.stride(depth)) {}

  [[nodiscard]] int64_t elements() const { return lines * stride; }
  /// This tile, in memory of its own.
  [[nodiscard]] SharedTile allocated(Code& code, std::string_view hint) const;
  [[nodiscard]] SharedTile moved(Expr distance) const;
  Expr operator()(Expr line, Expr k, int lanes = 1) const {
    return buffer[ramp(start + line * stride + k, 1, lanes)];
  }

  DType dtype;  ///< The buffer's type may differ from this in its sign.
  int64_t lines;
  int64_t depth;
  int64_t stride;
  Buffer buffer;
  Expr start = 0;
};

/// Copies in two steps, so that the block can compute while its loads are under way. What lies past the
/// factor's edges becomes zero.
class TileLoader {
 public:
  /// For the lines of `matrix` from `first_line` on, which must be a multiple of the tile's.
  TileLoader(Code& code, Expr thread, const Factor& factor, SharedTile tile, Expr matrix, Expr first_line);

  /// Starts the loads of the depth from `first_k` on. Gives the second step, which does any arithmetic on
  /// them and stores the results, `distance` elements past the tile.
  [[nodiscard]] Code::Body fetch(Expr first_k, Expr distance = 0) const;

  /// Both steps at once, for a factor that `is_copied_as` the tile's type.
  void copy(Expr first_k, Expr distance) const;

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
  [[nodiscard]] Element element_of(const Share& share, Expr first_k) const;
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
