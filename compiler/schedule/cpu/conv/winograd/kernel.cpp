// A task transforms the inputs of a block of tiles once. Then, for each panel of filters, it does one small
// product for each point of the transform, and transforms those back. Bytes are transformed to int16, and
// give exact sums. A tile of floats that is too uneven for the method (guard.hpp) takes the plain sum
// instead.
#include "compiler/schedule/cpu/conv/winograd/kernel.hpp"

#include <algorithm>
#include <optional>

#include "compiler/schedule/cpu/conv/winograd/filters.hpp"
#include "compiler/schedule/cpu/conv/winograd/inputs.hpp"
#include "compiler/schedule/cpu/conv/winograd/lines.hpp"
#include "compiler/schedule/cpu/conv/winograd/staged_filters.hpp"
#include "compiler/schedule/cpu/matmul/knobs.hpp"
#include "compiler/schedule/cpu/matmul/panels.hpp"
#include "compiler/schedule/lowering/point.hpp"

namespace ingot {
namespace {

WinogradBlocking tuned_winograd_blocking(Choices& choices, const Target& target,
                                         const WinogradProblem& problem, const WinogradPlan& plan) {
  const int64_t rows = plan.tiling.tiles(problem.images).as_integer().value_or(most_rows_per_task);
  const Tile tile = tuned_tile(choices, "tile", target, usual_rows(problem, plan), problem.filters);
  WinogradBlocking blocking = choose_winograd_blocking(target, problem, plan, tile);
  blocking.tiles =
      choices.count("task_rows", blocking.tiles, std::min(rows, most_rows_per_task), piece_sizes(rows));
  // Only one panel of quantized weights is expanded at a time.
  const int64_t most_joint = is_float(problem.kernel->sums) && problem.weight_bytes == 1 ? 1 : 8;
  std::vector<int64_t> joints;
  for (int64_t joint = 1; joint <= most_joint; ++joint) {
    if (ceil_div(problem.filters, tile.columns()) % joint == 0) joints.push_back(joint);
  }
  blocking.joint_panels = choices.number("joint_panels", std::min(blocking.joint_panels, most_joint), joints);
  if (!plan.packs_filters) {
    std::vector<int64_t> chunks;
    for (const int64_t steps : {16, 32, 64}) {
      if (steps * problem.kernel->depth() <= problem.channels)
        chunks.push_back(steps * problem.kernel->depth());
    }
    blocking.chunk = choices.number("chunk", blocking.chunk, chunks);
  }
  return blocking;
}

class WinogradKernel {
 public:
  WinogradKernel(Lowering& lowering, const Stage& stage, const WinogradProblem& problem,
                 const WinogradPlan& plan, const StridedConstant& filters, const FilterProfile* profile)
      : lowering_(lowering),
        stage_(stage),
        problem_(problem),
        plan_(plan),
        filters_(filters),
        inputs_(lowering, stage.root(), problem, tiling_, blocking_, block_, profile) {}

  void emit() {
    const int64_t joints = panels_ / joint_;
    const int64_t task_joints = lowering_.choices.count("task_panels", 1, joints, piece_sizes(joints));
    const TaskShape all{problem_.groups, {tiles_, block_}, {joints, task_joints}};
    const Expr most = all.rows.most();
    constexpr int64_t fewest_tiles = 2;  // the products of one take as long
    const Tasks tasks({all.count(), most,
                       block_cycles(tile_, most, task_joints * joint_, products_per_tile(plan_) * steps_),
                       fewest_tiles});
    tasks.emit(code_, [&](Expr number, std::optional<Slice> units) {
      TaskGrid grid(code_, all, number);
      group_ = grid.matrix;
      first_tile_ = grid.rows.start();
      if (!units) return emit_block(grid, grid.rows_key());
      const Slice taken = tasks.scaled(code_, *units, grid.rows.length(), block_);
      grid.rows.slice = taken;
      const Expr key = grid.rows.key_of_taken(grid.rows_key());
      first_tile_ = first_tile_ + taken.first;
      grid.rows = {taken.count, block_};
      code_.branch(taken.count > 0, [&] { emit_block(grid, key); });
    });
  }

 private:
  /// The places of one tile's products in one panel. Its outputs then take the first of them along each axis.
  using Sums = std::function<Expr(const Exprs& indices, Expr column)>;

  void emit_block(const TaskGrid& grid, Expr key) {
    code_.unless_staged(key, [&] {
      code_.loop("t", grid.rows.length(), [&](Expr tile) { inputs_.fill(tile, corner_of(tile)); });
    });

    code_.loop("joint", grid.panels.length(), [&](Expr joint) {
      const Expr panel = (grid.panels.start() + joint) * joint_;
      const PanelRun taps = is_exact_ && plan_.packs_filters ? PanelRun{} : taps_from(panel);
      plan_.packs_filters ? multiply_packed(grid.rows, panel) : multiply_staged(grid.rows, panel, taps);
      if (plan_.packs_filters && !is_exact_)
        lowering_.spare_bytes = estimate(taps.buffer.extent) * size_of(taps.buffer.dtype);
      code_.loops("t", {grid.rows.length(), joint_}, [&](const Exprs& i) {
        const Corner corner = corner_of(i[0]);
        const Sums sums = [&](const Exprs& indices, Expr column) {
          return product_at(i[1], flatten(indices, tiling_.shape(&TiledAxis::points)), i[0], column);
        };
        code_.branch(
            inputs_.is_uneven(i[0]), [&] { sum_plainly(corner, taps, i[1], sums); },
            [&] { transform_products(corner, sums); });
        finish(corner, panel + i[1], sums);
      });
    });
  }

  Corner corner_of(Expr tile) {
    Corner corner = tiling_.corner(code_.let_index("tile", first_tile_ + tile, tiles_), problem_.images);
    corner.first_channel = group_ * problem_.channels;
    return corner;
  }

  [[nodiscard]] Expr product_at(Expr slot, Expr point, Expr tile, Expr column) const {
    return products_[(slot * points_ + point) * product_stride_ + tile * width_ + column];
  }

  /// The filters as they are.
  PanelRun taps_from(Expr panel) {
    const Shape depth = concatenated({steps_}, tiling_.shape(&TiledAxis::taps));
    if (is_exact_) return {lowering_.packed(plain_byte_filters(filters_, width_), DType::int8), depth, panel};
    const RightOperand filters{
        problem_.groups, depth, problem_.filters, [&](Expr group, const Exprs& k, Expr filter) {
          return Access{stage_.root().inputs[1], concatenated({group * problem_.filters + filter}, k)};
        }};
    const Expr number = group_ * panels_ + panel;
    return Panels(lowering_, filters, tile_, 1).supply(number, 1, number);
  }

  void multiply_packed(const Piece& tiles, Expr first_panel) {
    const int64_t strip = strip_width(target_, tile_, problem_.filters);
    const int64_t strips = width_ / strip;
    const int64_t depth = tiling_.count(&TiledAxis::parts) * steps_;
    const PanelRun right{
        .buffer = lowering_.packed(transformed_filters(filters_, tiling_, strip), kernel_.factors),
        .depth = {depth},
        .first = first_panel * strips * points_,
        .strips = strips,
        .strip_lines = points_ * depth,
        .runs = joint_,
        .run_distance = strips * points_};
    const auto left = [&](Expr tile, Expr panel, const Exprs& k) {
      return inputs_.at(0, panel / joint_, tile, k[0]);
    };
    const RowPlace place = [&](Expr tile, Expr panel) {
      return product_at(panel % joint_, panel / joint_, tile, 0);
    };
    const auto prefetch = [&](Expr row, Expr panel) {
      prefetch_results(tiles, row, panel / joint_, first_panel + panel % joint_);
    };
    emit_product(code_, lowering_.target,
                 {.tile = tile_,
                  .rows = tiles,
                  .panels = joint_ * points_,
                  .terms = Factors{&kernel_, left, right},
                  .result = place,
                  .prefetch = prefetch});
  }

  void multiply_staged(const Piece& tiles, Expr first_panel, const PanelRun& taps) {
    const int64_t most_steps = blocking_.chunk / kernel_.depth();
    const StagedFilters staged(code_, tiling_, kernel_, tile_, most_steps);
    const Shape parts = tiling_.shape(&TiledAxis::parts);
    code_.loops("i", {joint_, points_, tiles.length()}, [&](const Exprs& i) {
      code_.vector_loop("c", width_, static_cast<int>(width_),
                        [&](Expr column) { code_.store(product_at(i[0], i[1], i[2], column), 0); });
    });
    code_.loops("chunk", concatenated({ceil_div(steps_, most_steps), joint_}, parts), [&](const Exprs& i) {
      const Piece steps{steps_, most_steps, i[0]};
      const Expr slot = i[1];
      const Exprs part = part_of(i, 2);
      const auto tap_at = [&](const Exprs& tap, Expr step, Expr column) {
        const Expr line = taps.line(slot, concatenated({steps.start() + step}, tap));
        return taps.buffer[line * width_ * kernel_.depth() + column];
      };
      staged.for_each_point(tap_at, part, steps.length(), [&](Expr point, const PanelRun& right) {
        if (taps.is_cold()) {
          prefetch_share(taps.buffer, tap_at(Exprs(part.size(), 0), most_steps, 0)[0],
                         flatten(part, parts) * points_ + point);
        }
        const Expr chunk = steps.number * element_count(parts) + flatten(part, parts);
        const auto left = [&](Expr tile, Expr, const Exprs& k) {
          return inputs_.at(chunk, point, tile, k[0]);
        };
        const RowPlace place = [&](Expr tile, Expr) { return product_at(slot, point, tile, 0); };
        const auto prefetch = [&](Expr row, Expr) {
          code_.branch(eq(chunk + 1, steps.count() * element_count(parts)),
                       [&] { prefetch_results(tiles, row, point, first_panel + slot); });
        };
        emit_product(code_, lowering_.target,
                     {.tile = tile_,
                      .rows = tiles,
                      .terms = Factors{&kernel_, left, right},
                      .result = place,
                      .accumulates = true,
                      .prefetch = prefetch});
      });
    });
  }

  /// The products of one chunk take turns to fetch the taps of the next, which lie from `start` on.
  void prefetch_share(const Buffer& taps, Expr start, Expr turn) {
    const int64_t line = floats_per_cache_line * size_of(DType::float32) / size_of(taps.dtype);
    const int64_t lines = ceil_div(blocking_.chunk * tiling_.count(&TiledAxis::taps) * width_,
                                   line * tiling_.count(&TiledAxis::parts) * points_);
    code_.loop("line", lines, [&](Expr i) { code_.prefetch(taps[start + (turn * lines + i) * line]); });
  }

  /// For the `slot`-th panel of `taps`.
  void sum_plainly(const Corner& corner, PanelRun taps, Expr slot, const Sums& sums) {
    const Shape extents = tiling_.shape(&TiledAxis::patch);
    const Shape sides = tiling_.shape(&TiledAxis::side);
    const Buffer patch =
        code_.buffer("patch", DType::float32, element_count(extents) * problem_.channels, Scope::scratch);
    const auto in_patch = [&](const Exprs& pixel, Expr channel) {
      return patch[flatten(pixel, extents) * problem_.channels + channel];
    };
    code_.loops("i", extents, [&](const Exprs& pixel) {
      code_.vector_loop("c", problem_.channels, tile_.lanes, [&](Expr channel) {
        code_.store(in_patch(pixel, channel), inputs_.read(corner, pixel, channel));
      });
    });
    taps.first = taps.first + slot;
    Tile tile = tile_;
    tile.rows = std::clamp(tile.rows - 1, 1, 4);  // for less code, and neighbours keep pixels in registers
    const auto left = [&](Expr output, Expr, const Exprs& k) {
      Exprs pixel = unflatten(output, sides);
      for (size_t axis = 0; axis < pixel.size(); ++axis)
        pixel[axis] = pixel[axis] * tiling_.axes[axis].stride() + k[axis + 1];
      return in_patch(pixel, k[0]);
    };
    const RowPlace place = [&](Expr output, Expr) { return sums(unflatten(output, sides), 0); };
    const Expr outputs = element_count(sides);
    emit_product(code_, lowering_.target,
                 {tile, {outputs, outputs}, 1, true, Factors{&kernel_, left, taps}, place});
  }

  void transform_products(const Corner& corner, const Sums& sums) {
    const int lanes = tile_.lanes * (tile_.vectors % 2 == 0 ? 2 : 1);
    Shape extents = tiling_.shape(&TiledAxis::points);
    for (const size_t axis : tiling_.transformed_axes()) {
      const WinogradTransform& transform = *tiling_.axes[axis].transform;
      for_each_line(code_, extents, axis, [&](const Line& line) {
        code_.vector_loop("c", width_, lanes, [&](Expr column) {
          const Exprs products =
              values_of(code_, transform.points(), [&](int64_t i) { return sums(line(i), column); });
          for (int64_t i = 0; const Expr value : transform.of_products(products))
            code_.store(sums(line(i++), column), value);
        });
      });
      extents[axis] = tiling_.outputs(corner)[axis];
    }
  }

  [[nodiscard]] Exprs in_output(const Corner& corner, const Exprs& output, Expr filter) const {
    Exprs indices{corner.image, group_ * problem_.filters + filter};
    for (size_t axis = 0; axis < output.size(); ++axis)
      indices.push_back(corner.first[axis] + output[axis] * tiling_.axes[axis].spacing());
    return indices;
  }

  /// A panel has only a line or so of each pixel, which is too little for the core to foresee. So the
  /// products of the first points each ask for the outputs of one of their rows.
  void prefetch_results(const Piece& tiles, Expr first_row, Expr point, Expr panel) {
    if (!prefetches_results(lowering_.choices)) return;
    code_.branch(point < tile_.rows && first_row + point < tiles.length(), [&] {
      const Corner corner = corner_of(first_row + point);
      code_.loops("i", tiling_.outputs(corner), [&](const Exprs& output) {
        for (int64_t column = 0; column < width_; column += floats_per_cache_line)
          prefetch_epilogue(lowering_, stage_, in_output(corner, output, panel * width_ + column));
      });
    });
  }

  void finish(const Corner& corner, Expr panel, const Sums& sums) {
    code_.loops("i", tiling_.outputs(corner), [&](const Exprs& output) {
      for_each_column(code_, tile_, panel, problem_.filters, [&](Expr column) {
        emit_epilogue(lowering_, stage_, in_output(corner, output, panel * width_ + column),
                      tiling_.true_sum(sums(output, column)));
      });
    });
  }

  Lowering& lowering_;
  Code& code_ = lowering_.code;
  const Stage& stage_;
  const WinogradProblem& problem_;
  const WinogradPlan& plan_;
  const StridedConstant& filters_;
  const Tiling& tiling_ = plan_.tiling;
  const MicroKernel& kernel_ = *problem_.kernel;
  bool is_exact_ = is_integer(kernel_.sums);
  Target target_ = target_for(lowering_.target, problem_, plan_);
  WinogradBlocking blocking_ = tuned_winograd_blocking(lowering_.choices, target_, problem_, plan_);
  Tile tile_ = blocking_.tile;
  int64_t width_ = tile_.columns();
  int64_t panels_ = ceil_div(problem_.filters, width_);  ///< of a group
  int64_t joint_ = blocking_.joint_panels;
  int64_t points_ = tiling_.count(&TiledAxis::points);
  int64_t steps_ = ceil_div(problem_.channels, kernel_.depth());
  Expr tiles_ = tiling_.tiles(problem_.images);
  /// Of a task. A small last one would transform all of the filters for little, so then the run makes them
  /// even.
  Expr block_ = tiles_.is(Op::constant) || plan_.packs_filters ? blocking_.tiles
                                                               : tiles_per_task(problem_, tiles_, blocking_);
  // Of the tiles at hand.
  Expr group_;
  Expr first_tile_;
  TransformedInputs inputs_;
  Expr product_stride_ = skewed(block_ * width_, kernel_.sums);
  /// [panel][point][tile][column]
  Buffer products_ = code_.buffer("products", kernel_.sums, joint_* points_* product_stride_, Scope::scratch);
};

}  // namespace

void emit_winograd_kernel(Lowering& lowering, const Stage& stage, const WinogradProblem& problem,
                          const WinogradPlan& plan, const StridedConstant& filters,
                          const FilterProfile* profile) {
  WinogradKernel(lowering, stage, problem, plan, filters, profile).emit();
}

}  // namespace ingot
