// Matrix products and convolutions, as products of two factors.
//
// A block walks along the depth. While it multiplies one stage of the operands in shared memory, the next
// ones are on their way there: in the background if they are plain copies, and else through its registers.

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "compiler/ir/loop/long_sums.hpp"
#include "compiler/schedule/gpu/grid.hpp"
#include "compiler/schedule/gpu/templates.hpp"
#include "compiler/schedule/gpu/tile_results.hpp"
#include "compiler/schedule/lowering/point.hpp"
#include "compiler/support/lab.hpp"

namespace ingot::gpu {
namespace {

constexpr int64_t depth_per_block = 256;

/// `count` products, with a block for each tile of their results.
struct Product {
  Expr count;
  Expr rows;
  Expr columns;
  Factor left;
  Factor right;
  /// The point of the stage's domain that a sum belongs to.
  std::function<Exprs(Expr matrix, Expr row, Expr column)> point;
};

std::string name_of(const BlockTile& tile) {
  return fmt::format("{}x{}x{}/{}x{}/{}{}", tile.rows(), tile.columns(), tile.depth, tile.tall, tile.wide,
                     tile.stages, tile.threads() == 128 ? "/128" : "");
}

class ProductBlock {
 public:
  ProductBlock(Lowering& lowering, const Stage& stage, const Product& product)
      : lowering_(lowering), stage_(stage), product_(product) {
    const ProductTraits traits{.is_copied = left_tile(gpu_, unit_, product.left, 16, unit_.depth).is_copied &&
                                            right_tile(gpu_, unit_, product.right, 16, unit_.depth).is_copied,
                               .is_summed_in_blocks = is_summed_in_blocks_,
                               .has_fixed_depth = depth_.is(Op::constant),
                               .depth_run = estimate(product.left.depth.back())};
    const ProductSize size{estimate(product.count), estimate(product.rows), estimate(product.columns),
                           estimate(depth_)};
    std::vector<BlockTile> tiles = best_block_tiles(gpu_, unit_, size, traits);
    if (const long pick = lab("PICK", 0)) std::swap(tiles[0], tiles[pick % tiles.size()]);
    tile_ = lowering.choices.one_of("tile", tiles, name_of);
    if (lab("NAMES", 0))
      lab_name() =
          fmt::format("_P{}_{}_{}_{}_U{}_{}_C{}_R{}_T{}_{}_{}_{}_{}_{}_{}_{}_E{}", size.count, size.rows,
                      size.columns, size.depth, size_of(unit_.dtype), unit_.threads, int(traits.is_copied),
                      traits.depth_run, tile_.down, tile_.across, tile_.tall, tile_.wide, tile_.slices,
                      tile_.depth, tile_.stages, tile_.bands, stage.members.size());
    // Neighbouring blocks share the larger operand, so that it comes from memory once.
    const bool shares_rows = lowering.choices.flag("shares_rows", size.rows >= size.columns);
    Shape grid{product.count, ceil_div(product.rows, tile_.rows()),
               ceil_div(product.columns, tile_.columns())};
    if (!shares_rows) std::swap(grid[1], grid[2]);
    const Exprs block = vector_start(code_, code_.tasks(element_count(grid)), grid);
    thread_ = code_.threads(tile_.threads());
    matrix_ = block[0];
    first_row_ = block[shares_rows ? 1 : 2] * tile_.rows();
    first_column_ = block[shares_rows ? 2 : 1] * tile_.columns();
  }

  void emit() {
    const TileSums sums(lowering_, tile_, thread_);
    SharedTile left = left_tile(gpu_, unit_, product_.left, tile_.rows(), tile_.depth);
    SharedTile right = right_tile(gpu_, unit_, product_.right, tile_.columns(), tile_.depth);
    right.start = left.elements();
    // In the end the sums take the operands' place.
    const DType dtype = is_float(unit_.dtype) ? unit_.dtype : DType::uint8;
    left.buffer = right.buffer =
        code_.buffer("tiles", dtype, tile_.shared_bytes() / size_of(dtype), Scope::shared);
    multiply(sums, left, right);
    for_each_result(lowering_, tile_, sums, left.buffer, thread_,
                    {first_row_, first_column_, product_.rows, product_.columns},
                    [&](Expr row, Expr column, Expr sum) {
                      emit_epilogue(lowering_, stage_, product_.point(matrix_, row, column), sum);
                    });
  }

 private:
  void multiply(const TileSums& sums, const SharedTile& left, const SharedTile& right) {
    const TileLoader left_loader(code_, thread_, product_.left, left, matrix_, first_row_);
    const TileLoader right_loader(code_, thread_, product_.right, right, matrix_, first_column_);
    const auto stage_of = [&](Expr step) {
      return step % tile_.stages * (left.elements() + right.elements());
    };
    const auto fetch = [&](Expr step) {
      const Code::Body store_left = left_loader.fetch(step, stage_of(step));
      const Code::Body store_right = right_loader.fetch(step, stage_of(step));
      return [=] {
        store_left();
        store_right();
      };
    };
    const int64_t async_blocks = (left.is_copied ? 1 : 0) + (right.is_copied ? 1 : 0);
    const auto wait_for_all_but = [&](int64_t steps) {
      if (async_blocks > 0) code_.await(async_blocks * steps);
      code_.barrier();
    };

    // A step past the last loads nothing, and fills its stage with zeros.
    const int64_t lead = std::max<int64_t>(tile_.stages - 1, 1);
    code_.loop("step", lead, [&](Expr step) { fetch(step)(); });
    wait_for_all_but(lead - 1);
    const Expr steps = ceil_div(depth_, tile_.depth);
    const Exprs totals = is_summed_in_blocks_ ? zeros(sums.sums().size()) : Exprs();
    code_.loop("step", steps, [&](Expr step) {
      const Code::Body store = steps == 1 ? Code::Body([] {}) : fetch(step + lead);
      const Expr stage = stage_of(step);
      sums.add_product(left.moved(stage), right.moved(stage));
      code_.branch(!totals.empty() && eq(step % ceil_div(depth_per_block, tile_.depth), 0), [&] {
        for (size_t i = 0; i < totals.size(); ++i) carry(code_, sums.sums()[i].place, totals[i]);
      });
      store();
      wait_for_all_but(lead - 1);
    });
    if (lead > 1) wait_for_all_but(0);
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

  Lowering& lowering_;
  const Stage& stage_;
  const Product& product_;
  Code& code_ = lowering_.code;
  const Gpu& gpu_ = *lowering_.target.gpu;
  Unit unit_ = choose_unit(gpu_, product_.left.dtype(), product_.right.dtype());
  Expr depth_ =
      min(element_count(product_.left.depth), element_count(product_.right.depth));  // one may be padded
  bool is_summed_in_blocks_ = depth_->bounds.high > unit_.deepest_plain_sum();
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
  const Factor left = left_factor(lowering, matrices);
  const Product product{
      matrices.count, matrices.rows, matrices.columns, left, right_factor(lowering, matrices, left.dtype()),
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
  const auto weight = [&](Expr group, const Exprs& filter, const Exprs& k) {
    return Access{node.inputs[1],
                  concatenated({group * filters + filter[0], k.back()}, part_of(k, 0, k.size() - 1))};
  };
  const Factor kernels = factor_of(lowering, groups, {filters}, depth, weight, patches.dtype());
  const auto point = [&](Expr group, Expr row, Expr column) {
    Exprs indices = unflatten(row, pixels);
    indices.insert(indices.begin() + 1, group * filters + column);
    return indices;
  };
  ProductBlock(lowering, stage, {groups, element_count(pixels), filters, patches, kernels, point}).emit();
}

}  // namespace ingot::gpu
