// A planar convolution (passes/layout/planar_convs.hpp) is a product whose rows are the filters, and whose
// columns are the pixels of a band. Under each tap lies the same run of pixels, shifted:
//
//     band   a b c d .      sums   A B C x x      The run goes on from one row into the next, so that narrow
//            e f g h .             E F G x x      images fill the vectors too. The sums in between are
//            dropped. i j k l .
#include <algorithm>
#include <cstdint>

#include "compiler/passes/layout/planar_convs.hpp"
#include "compiler/schedule/cpu/conv/band.hpp"
#include "compiler/schedule/cpu/matmul/knobs.hpp"
#include "compiler/schedule/cpu/small_units.hpp"
#include "compiler/schedule/cpu/templates.hpp"
#include "compiler/schedule/lowering/point.hpp"
#include "compiler/target/fleet.hpp"

namespace ingot {
namespace {

constexpr int64_t most_filters_at_once = 64;
constexpr int64_t box_cycles = 16000;
constexpr int64_t fewest_box_vectors = 8;
constexpr int64_t most_box_pixels = 2048;  // with few channels, it then stays in the first cache

class PlanarConv {
 public:
  PlanarConv(Lowering& lowering, const Stage& stage) : lowering_(lowering), stage_(stage) {}

  void emit() {
    const Expr rows = box_rows();
    const Tile tile = tuned_tile(lowering_.choices, "pixel_tile", without_strips(lowering_.target), block_,
                                 estimate(rows * row_pixels_));
    const Shape units{stage_.domain[0], conv_.groups, ceil_div(image_[0], rows), ceil_div(filters_, block_)};
    visit_in_tasks(code_, units, rows * row_pixels_ * vector_cycles() / lanes_, [&](const Exprs& unit) {
      Box box{{image_[0], rows, unit[2]}};
      for (const Expr size : part_of(image_, 1)) box.push_back({size, size});
      const Band band(lowering_, node_, box, depth_[0], true, DType::float32, tile.columns());
      const auto fill = [&] { band.fill(unit[0], unit[1] * depth_[0], depth_[0]); };
      units[3] == 1 ? fill() : code_.unless_staged(flatten(part_of(unit, 0, 3), part_of(units, 0, 3)), fill);
      convolve(unit[0], unit[1], {filters_, block_, unit[3]}, band, box[0], tile);
    });
  }

 private:
  [[nodiscard]] Expr padded_row_pixels() const {
    Expr pixels = 1;
    for (const WindowAxis& axis : std::span(conv_.window).subspan(1))
      pixels = pixels * covered_by(axis, axis.positions);
    return max(pixels, 1);
  }

  /// For a vector of pixels and a block of filters.
  [[nodiscard]] int64_t vector_cycles() const {
    return std::max<int64_t>(block_ / 2, 1) * estimate(element_count(depth_)) +
           2 * (block_ + estimate(depth_[0]));
  }

  [[nodiscard]] Expr box_rows() const {
    const int64_t pixels =
        std::min(std::max(box_cycles / vector_cycles(), fewest_box_vectors) * lanes_, most_box_pixels);
    const Expr rows = even_piece(image_[0], max(pixels / row_pixels_, 1));
    return image_.size() == 1 ? round_up(rows, lanes_) : rows;
  }

  void convolve(Expr image, Expr group, const Piece& filters, const Band& band, const Piece& rows,
                Tile tile) {
    const Shape lengths = concatenated({rows.length()}, part_of(image_, 1));
    Exprs last;
    for (const Expr length : lengths) last.push_back(length - 1);
    const Expr stride = round_up(band.spare_pixel(), tile.columns());
    const Buffer sums = code_.buffer("sums", DType::float32, block_ * stride, Scope::scratch);
    const Expr first_filter = group * filters_ + filters.start();

    const auto weight = [&](Expr filter, Expr, const Exprs& k) {
      return lowering_.read({node_.inputs[1], concatenated({first_filter + filter}, k)});
    };
    const auto pixels = [&](Expr panel, const Exprs& k) {
      return band.in_pixel(k[0],
                           band.pixel_under(Exprs(image_.size(), 0), part_of(k, 1)) + panel * tile.columns());
    };
    const Factors factors{
        micro_kernel_for(lowering_.target, DType::float32), weight, {.depth = depth_, .line_start = pixels}};
    const RowPlace place = [&](Expr filter, Expr panel) {
      return sums[filter * stride + panel * tile.columns()];
    };
    const Expr panels = select(element_count(lengths) > 0, band.pixel_at(last) / tile.columns() + 1, 0);
    emit_product(code_, lowering_.target, {tile, filters, panels, false, factors, place});

    code_.loops(
        "i", concatenated({filters.length()}, part_of(lengths, 0, lengths.size() - 1)), [&](const Exprs& i) {
          code_.vector_loop("x", lengths.back(), lanes_, [&](Expr x) {
            Exprs position = concatenated(part_of(i, 1), {x});
            const Expr sum = sums[i[0] * stride + band.pixel_at(position)];
            position[0] = position[0] + rows.start();
            emit_epilogue(lowering_, stage_, concatenated({image, first_filter + i[0]}, position), sum);
          });
        });
  }

  Lowering& lowering_;
  const Stage& stage_;
  Code& code_ = lowering_.code;
  int lanes_ = lowering_.target.lanes;
  const Node& node_ = stage_.root();
  const primitive::Conv& conv_ = *node_.as<primitive::Conv>();
  Shape image_ = part_of(stage_.domain, 2);
  Shape depth_ = part_of(lowering_.graph.shape(node_.inputs[1]), 1);  ///< a group's channels, and the taps
  int64_t filters_ = estimate(stage_.domain[1]) / conv_.groups;       ///< of a group
  int64_t block_ = even_piece(filters_, most_filters_at_once);
  Expr row_pixels_ = padded_row_pixels();
};

}  // namespace

bool emit_planar_conv(Lowering& lowering, const Stage& stage) {
  const Node& conv = stage.root();
  if (!conv.is<primitive::Conv>() || stage.layout != first_integers(stage.domain.size()) ||
      !may_be_planar(lowering.graph, conv) || !lowering.fusion.is_stored[conv.inputs[1]] ||
      !lowering.choices.flag("planar", true))
    return false;
  PlanarConv(lowering, stage).emit();
  return true;
}

}  // namespace ingot
