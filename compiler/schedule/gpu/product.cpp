// Matrix products and convolutions, as products of two factors.
//
// A block walks along the depth. While it multiplies one stage of the operands in shared memory, the next
// ones are on their way there: in the background if they are plain copies, and else through its registers. At
// the end the sums pass through shared memory, which adds up the slices and lets neighbouring threads take
// neighbouring results, however they lay in the registers.

#include <fmt/core.h>

#include <algorithm>

#include "compiler/ir/loop/long_sums.hpp"
#include "compiler/schedule/gpu/grid.hpp"
#include "compiler/schedule/gpu/templates.hpp"
#include "compiler/schedule/gpu/tile_sums.hpp"
#include "compiler/schedule/lowering/point.hpp"

namespace ingot::gpu {
namespace {

// A deep product is summed in blocks, which takes a second set of sums.
constexpr int64_t deepest_plain_sum = 8192;
constexpr int64_t depth_per_block = 256;

/// `count` products, with a block for each tile of their results.
struct Product {
  Expr count;
  Factor left;
  Factor right;
  /// The point of the stage's domain that a sum belongs to.
  std::function<Exprs(Expr matrix, Expr row, Expr column)> point;
};

class ProductBlock {
 public:
  ProductBlock(Lowering& lowering, const Stage& stage, const Product& product)
      : lowering_(lowering), code_(lowering.code), stage_(stage), product_(product) {
    const Gpu& gpu = *lowering.target.gpu;
    const Unit unit = choose_unit(gpu, product.left.dtype(), product.right.dtype());
    const std::vector<BlockTile> tiles = best_block_tiles(
        gpu, unit, {estimate(product.count), estimate(rows_), estimate(columns_), estimate(depth_)},
        is_copied(product.left, unit) && is_copied(product.right, unit));
    tile_ = lowering.choices.one_of("tile", tiles, [](const BlockTile& tile) {
      return fmt::format("{}x{}x{}/{}x{}/{}", tile.rows(), tile.columns(), tile.depth, tile.tall, tile.wide,
                         tile.stages);
    });
    // Neighbouring blocks share the larger operand, so that it comes from memory once.
    const bool shares_rows = lowering.choices.flag("shares_rows", estimate(rows_) >= estimate(columns_));
    Shape grid{product.count, ceil_div(rows_, tile_.rows()), ceil_div(columns_, tile_.columns())};
    if (!shares_rows) std::swap(grid[1], grid[2]);
    const Exprs block = vector_start(code_, code_.tasks(element_count(grid)), grid);
    thread_ = code_.threads(tile_.threads());
    matrix_ = block[0];
    first_row_ = block[shares_rows ? 1 : 2] * tile_.rows();
    first_column_ = block[shares_rows ? 2 : 1] * tile_.columns();
  }

  void emit() {
    const TileSums sums(code_, tile_, thread_);
    SharedTile left(tile_.unit, tile_.rows(), tile_.depth);
    SharedTile right(tile_.unit, tile_.columns(), tile_.depth);
    right.start = left.elements();
    if (!is_float(tile_.unit.dtype)) {
      left.dtype = product_.left.dtype();
      right.dtype = product_.right.dtype();
    }
    // The sums take the operands' place, if they are of one type.
    const bool is_reused = left.dtype == DType::float32;
    const int64_t elements =
        std::max((left.elements() + right.elements()) * tile_.stages, is_reused ? tile_.band_elements() : 0);
    left.buffer = right.buffer = code_.buffer("tiles", left.dtype, elements, Scope::shared);
    const Buffer band =
        is_reused ? left.buffer
                  : code_.buffer("band", tile_.unit.sum_type(), tile_.band_elements(), Scope::shared);
    multiply(sums, left, right);
    code_.loop("band", tile_.bands, [&](Expr number) {
      put_down(sums, band, number);
      code_.barrier();
      finish(band, first_row_ + number * band_rows());
      if (tile_.bands > 1) code_.barrier();
    });
  }

 private:
  [[nodiscard]] bool is_copied(const Factor& factor, Unit unit) const {
    return lowering_.target.gpu->has_async_copies() && factor.is_copied_as(unit.dtype);
  }

  /// The first steps only load, and the last only multiply.
  void multiply(const TileSums& sums, const SharedTile& left, const SharedTile& right) {
    std::vector<TileLoader> copiers;
    std::vector<TileLoader> fetchers;
    for (const auto& [factor, tile, first] :
         {std::tie(product_.left, left, first_row_), std::tie(product_.right, right, first_column_)}) {
      (is_copied(factor, tile_.unit) ? copiers : fetchers)
          .emplace_back(code_, thread_, factor, tile, matrix_, first);
    }
    const int64_t lead = tile_.stages - 1;
    const int64_t stage_elements = left.elements() + right.elements();
    const Expr steps = ceil_div(depth_, tile_.depth);
    const bool may_drift = is_float(tile_.unit.dtype) && depth_->bounds.high > deepest_plain_sum;
    const Exprs totals = may_drift ? zeros(sums.sums().size()) : Exprs();
    code_.loop("step", steps + lead, [&](Expr step) {
      const Expr filled = code_.let_index("filled", step % tile_.stages, tile_.stages) * stage_elements;
      const Expr read = code_.let_index("read", (step + 1) % tile_.stages, tile_.stages) * stage_elements;
      if (!copiers.empty()) {
        code_.async([&] {
          code_.branch(step < steps, [&] {
            for (const TileLoader& loader : copiers) loader.copy(step * tile_.depth, filled);
          });
        });
      }
      std::vector<Code::Body> stores;
      for (const TileLoader& loader : fetchers) stores.push_back(loader.fetch(step * tile_.depth, filled));
      code_.branch(step >= lead, [&] { sums.add_product(left.moved(read), right.moved(read)); });
      code_.branch(!totals.empty() && eq(step % ceil_div(depth_per_block, tile_.depth), 0), [&] {
        for (size_t i = 0; i < totals.size(); ++i) carry(code_, sums.sums()[i].place, totals[i]);
      });
      for (const Code::Body& store : stores) store();
      if (!copiers.empty()) code_.await(lead - 1);
      code_.barrier();
    });
    for (size_t i = 0; i < totals.size(); ++i)
      code_.store(sums.sums()[i].place, sums.sums()[i].place + totals[i]);
  }

  /// Places in the thread's own memory.
  Exprs zeros(size_t count) {
    const Buffer buffer = code_.buffer("totals", DType::float32, count, Scope::local);
    Exprs places;
    for (size_t i = 0; i < count; ++i) code_.store(places.emplace_back(buffer[i]), 0);
    return places;
  }

  [[nodiscard]] int64_t band_rows() const { return tile_.rows() / tile_.bands; }
  [[nodiscard]] Expr band_offset(Expr slice, Expr row, Expr column) const {
    return (slice * band_rows() + row) * tile_.band_stride() + column;
  }

  /// Registers have no addresses, so each band has stores of its own.
  void put_down(const TileSums& sums, const Buffer& band, Expr number) {
    for (int64_t wanted = 0; wanted < tile_.bands; ++wanted) {
      code_.branch(eq(number, wanted), [&] {
        for (const TileSums::Sum& sum : sums.sums()) {
          if (sum.band == wanted)
            code_.store(band[band_offset(sums.slice(), sum.row - wanted * band_rows(), sum.column)],
                        sum.place);
        }
      });
    }
  }

  void finish(const Buffer& band, Expr first_row) {
    const int64_t results = band_rows() * tile_.columns();
    const int lanes = lanes_dividing(columns_, results >= 4 * tile_.threads() ? 4 : 1);
    code_.loop("round", ceil_div(Expr(results / lanes), tile_.threads()), [&](Expr round) {
      const Expr number = round * tile_.threads() + thread_;
      const Expr row = number / (tile_.columns() / lanes);
      const Expr column = number % (tile_.columns() / lanes) * lanes;
      code_.branch(number < results / lanes && first_row + row < rows_ && first_column_ + column < columns_,
                   [&] {
                     const Expr result_row = code_.let_index("row", first_row + row, rows_);
                     const Expr result_column =
                         vector_start(code_, (first_column_ + column) / lanes, {columns_}, lanes)[0];
                     code_.vector_loop("lane", lanes, lanes, [&](Expr lane) {
                       const Expr sum = code_.let("sum", band[band_offset(0, row, column + lane)]);
                       code_.loop("slice", tile_.slices - 1, [&](Expr slice) {
                         code_.assign(sum, sum + band[band_offset(slice + 1, row, column + lane)]);
                       });
                       emit_epilogue(lowering_, stage_,
                                     product_.point(matrix_, result_row, result_column + lane), sum);
                     });
                   });
    });
  }

  Lowering& lowering_;
  Code& code_;
  const Stage& stage_;
  const Product& product_;
  Expr rows_ = element_count(product_.left.lines);
  Expr columns_ = element_count(product_.right.lines);
  Expr depth_ =
      min(element_count(product_.left.depth), element_count(product_.right.depth));  // one may be padded
  BlockTile tile_;
  Expr thread_;
  Expr matrix_;
  Expr first_row_;
  Expr first_column_;
};

}  // namespace

void emit_matmul(Lowering& lowering, const Stage& stage) {
  const Matrices matrices(lowering.graph, stage, true);
  const auto point = [&](Expr matrix, Expr row, Expr column) { return matrices.point(matrix, row, column); };
  const Product product{matrices.count, left_factor(lowering, matrices), right_factor(lowering, matrices),
                        point};
  ProductBlock(lowering, stage, product).emit();
}

// A product for each group. Its rows are the output's pixels, its columns the filters, and its depth the taps
// and channels. The left factor is never written out: each tile of it is gathered from the input.
void emit_conv(Lowering& lowering, const Stage& stage) {
  const Node& node = stage.root();
  const int64_t groups = node.as<primitive::Conv>()->groups;
  const Shape& weights = lowering.graph.shape(node.inputs[1]);
  const Expr filters = weights[0] / groups;
  const Expr channels = weights[1];
  const Shape pixels = concatenated({stage.domain[0]}, part_of(stage.domain, 2));
  const Shape depth = concatenated(part_of(weights, 2), {channels});

  const Factor patches{pixels, depth, [&](Expr group, const Exprs& pixel, const Exprs& k) {
                         return under_window(lowering, node, pixel, group * channels + k.back(), k);
                       }};
  const Factor kernels =
      factor_of(lowering, groups, {filters}, depth, [&](Expr group, const Exprs& filter, const Exprs& k) {
        return Access{node.inputs[1],
                      concatenated({group * filters + filter[0], k.back()}, part_of(k, 0, k.size() - 1))};
      });
  const auto point = [&](Expr group, Expr row, Expr column) {
    Exprs indices = unflatten(row, pixels);
    indices.insert(indices.begin() + 1, group * filters + column);
    return indices;
  };
  ProductBlock(lowering, stage, {groups, patches, kernels, point}).emit();
}

}  // namespace ingot::gpu
