// How Winograd's method cuts a convolution up, axis by axis.
//
// The outputs fall into tiles. Along a dilated axis those of a tile lie a dilation apart, so that the tile
// sees a dense convolution of one of the interleaved sub-images. The pixels that a tile reads are its
// *patch*.
//
// The taps fall into *parts*, each a short dense filter. A long filter is cut into runs, and a strided one
// into its phases. All parts take the same transform, so their products add up as those of the channels do:
//
//     7 taps, stride 2     part 0: taps 0 2 4 6     part 1: taps 1 3 5 and a zero
//
// An axis with tiles of one output has no transform. Each of its taps is a part.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "compiler/ir/graph/primitive.hpp"
#include "compiler/schedule/cpu/conv/winograd/transform.hpp"

namespace ingot {

struct TiledAxis {
  WindowAxis window;
  Expr input_size;
  int64_t taps = 1;  ///< of the window
  int64_t parts = 1;
  std::shared_ptr<const WinogradTransform> transform;

  [[nodiscard]] int64_t side() const { return transform->side(); }
  [[nodiscard]] int64_t inputs() const { return transform->inputs(); }
  [[nodiscard]] int64_t points() const { return transform->points(); }
  [[nodiscard]] int64_t part_taps() const { return transform->taps(); }
  /// Between the windows of a tile, in its patch.
  [[nodiscard]] int64_t stride() const { return side() > 1 ? window.stride : 1; }
  /// Between the outputs of a tile.
  [[nodiscard]] int64_t spacing() const { return side() > 1 ? window.dilation : 1; }
  [[nodiscard]] int64_t patch() const { return (side() - 1) * stride() + parts * part_taps(); }

  /// Where a part's `index`-th tap lies in the window, or its `index`-th input in the patch.
  template <class Index>
  [[nodiscard]] Index offset(Index part, Index index) const {
    return part % stride() + (part / stride() * part_taps() + index) * stride();
  }
  /// The last point is the last tap, so a part that ends in a zero has one product fewer.
  [[nodiscard]] Expr live_points(Expr part) const;

  [[nodiscard]] Expr tiles() const;
  [[nodiscard]] Expr first_output(Expr tile) const;
  /// How many outputs there are in the tile that starts at `first`.
  [[nodiscard]] Expr outputs_from(Expr first) const;
};

/// All ways to cut an axis. The first has no transform.
std::vector<TiledAxis> ways_to_tile(const WindowAxis& window, Expr input_size, WinogradTransform::Kind kind);

/// Where a tile lies.
struct Corner {
  Expr image;
  Exprs first;             ///< of its outputs
  Expr first_channel = 0;  ///< of its group
};

struct Tiling {
  std::vector<TiledAxis> axes;

  /// A property of each axis, and its product over them.
  template <class Property>
  [[nodiscard]] Shape shape(Property property) const {
    Shape sizes;
    for (const TiledAxis& axis : axes) sizes.emplace_back(std::invoke(property, axis));
    return sizes;
  }
  template <class Property>
  [[nodiscard]] int64_t count(Property property) const {
    int64_t product = 1;
    for (const TiledAxis& axis : axes) product *= std::invoke(property, axis);
    return product;
  }

  /// The numbers of the axes that have a transform.
  [[nodiscard]] std::vector<size_t> transformed_axes() const;
  /// Equal for tilings that transform a filter alike.
  [[nodiscard]] std::string key() const;

  [[nodiscard]] Expr tiles(Expr images) const { return images * element_count(shape(&TiledAxis::tiles)); }
  [[nodiscard]] Corner corner(Expr tile, Expr images) const;
  [[nodiscard]] Shape outputs(const Corner& corner) const;
  /// The input's coordinate for an offset in the patch.
  [[nodiscard]] Expr source(const Corner& corner, size_t axis, Expr offset) const {
    return axes[axis].window.source(corner.first[axis], offset);
  }

  [[nodiscard]] double error_growth() const;
  /// Whether exact transforms keep bytes within int16, and lose no bit of sums up to `largest_sum`.
  [[nodiscard]] bool keeps_all_bits(int64_t largest_sum) const;
  /// The sum that an output of the transforms stands for.
  [[nodiscard]] Expr true_sum(Expr output) const;
};

}  // namespace ingot
