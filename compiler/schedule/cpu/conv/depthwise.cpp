// A task takes a band of rows and a block of channels. Vectors run along the channels, and a run of pixels is
// summed in registers, so that neighbouring windows share their loads.
//
// When a pointwise convolution comes before, as in an inverted residual block, it writes straight into the
// band. Its result, the largest tensor of such a block, then never leaves the cache.
//
// Bytes are summed as floats too, which is exact for the windows that `is_depthwise` admits.
#include <algorithm>
#include <map>

#include "compiler/schedule/cpu/conv/band.hpp"
#include "compiler/schedule/cpu/matmul/integer/product.hpp"
#include "compiler/schedule/cpu/matmul/matrix_product.hpp"
#include "compiler/schedule/cpu/templates.hpp"
#include "compiler/target/fleet.hpp"

namespace ingot {
namespace {

class Depthwise {
 public:
  Depthwise(Lowering& lowering, const Group& group)
      : lowering_(lowering),
        code_(lowering.code),
        group_(group),
        stage_(group.stages.back()),
        node_(stage_.root()),
        window_(node_.as<primitive::Conv>()->window),
        channels_(node_.as<primitive::Conv>()->groups),
        pixels_(part_of(stage_.domain, 2)),
        taps_(part_of(lowering.graph.shape(node_.inputs[1]), 2)) {
    const Target& target = lowering.target;
    const int64_t free_registers =
        target.registers - 2 - std::min<int64_t>(estimate(taps_.back()), target.registers / 2);
    const int64_t width = estimate(pixels_.back());
    run_ = lowering.choices.count(
        "run", choose_run(width, std::min<int64_t>(free_registers, 10)), std::min(width, free_registers),
        {even_piece(width, 4), even_piece(width, 7), even_piece(width, free_registers)});
    block_ = {1, 1, target.lanes};
    if (group.stages.size() > 1) {
      const Stage& expansion = group.stages.front();
      matrices_.emplace(lowering.graph, expansion, true);
      if (is_integer_product(expansion.root())) {
        integer_product_.emplace(lowering, expansion.root(), right_operand(*matrices_, 0), 0,
                                 estimate(matrices_->rows));
      }
      block_ = integer_product_ ? integer_product_->blocking().tile : expansion_tile(expansion);
    } else if (target.strip_columns != 0) {
      block_.vectors = static_cast<int>(target.strip_columns / target.lanes);
    } else {
      const int64_t vectors = ceil_div(channels_, int64_t{target.lanes});
      block_.vectors =
          static_cast<int>(lowering.choices.count("vectors", even_piece(vectors, 64 / target.lanes),
                                                  std::min<int64_t>(vectors, 16), piece_sizes(vectors)));
    }
  }

  void emit() {
    const int64_t width = block_.columns();
    const TaskGrid grid(code_,
                        {stage_.domain[0], {pixels_[0], band_rows()}, {ceil_div(channels_, width), 1}});
    Shape rounded = pixels_;
    rounded.back() = round_up(rounded.back(), run_);
    // With one spatial axis the rows themselves are the runs, so the last piece is rounded up too.
    Box box{{rounded[0], grid.rows.size, grid.rows.number}};
    for (const Expr size : part_of(rounded, 1)) box.push_back({size, size});
    const Band band(lowering_, node_, box, width, false);
    const Piece channels{channels_, width, grid.panels.number};
    if (group_.stages.size() > 1) {
      expand_into(band, grid);
    } else {
      band.fill(grid.matrix, channels.start(), channels.length());
    }

    const RightOperand weights{1, taps_, channels_, [&](Expr, const Exprs& tap, Expr channel) {
                                 return Access{node_.inputs[1], concatenated({channel, 0}, tap)};
                               }};
    weights_ = Panels(lowering_, weights, block_, 1).supply(grid.panels.number, 1, grid.panels.number);
    const Shape extents = concatenated({grid.rows.length()}, part_of(pixels_, 1));
    code_.loops("i", part_of(extents, 0, extents.size() - 1), [&](const Exprs& outer) {
      code_.loop("run", ceil_div(extents.back(), run_),
                 [&](Expr run) { emit_run(band, grid, outer, {extents.back(), run_, run}); });
    });
  }

 private:
  [[nodiscard]] Tile expansion_tile(const Stage& expansion) const {
    const Target target = with_one_strip(lowering_.target);
    // After so few steps an activation takes most of the time, and only two vectors can be interleaved.
    const bool takes_pair = !has_short_epilogue(expansion) && estimate(matrices_->depth) <= 64;
    const Tile usual =
        choose_tile(target, most_rows_per_task,
                    takes_pair ? std::min<int64_t>(channels_, int64_t{2} * target.lanes) : channels_);
    return tuned_tile(lowering_.choices, "tile", target, most_rows_per_task, channels_, usual);
  }

  /// As many as keep the band in cache, and leave enough tasks.
  [[nodiscard]] Expr band_rows() const {
    Expr row_bytes = block_.columns() * size_of(DType::float32);
    for (const WindowAxis& axis : std::span(window_).subspan(1)) {
      row_bytes = row_bytes * covered_by(axis, axis.positions);
    }
    // Neighbouring bands overlap, and an expansion computes those rows twice.
    const int64_t room = lowering_.target.l2_bytes / (matrices_ ? 2 : 4);
    const Expr fitting = (room / max(row_bytes, 1) - window_[0].span()) / window_[0].stride + 1;
    const double cycles =
        static_cast<double>(estimate(element_count(stage_.domain) * (element_count(taps_) + 8))) / 2 /
        block_.lanes;
    const int64_t other_tasks =
        std::max<int64_t>(stage_.domain[0]->bounds.low, 1) * ceil_div(channels_, block_.columns());
    constexpr int64_t enough_tasks = 8;
    const int64_t fewest_bands = ceil_div(std::min(useful_tasks(cycles), enough_tasks), other_tasks);
    const Expr bands = max(ceil_div(pixels_[0], max(fitting, 2)), fewest_bands);
    const int64_t height = std::max<int64_t>(estimate(pixels_[0]), 1);
    const Expr rows =
        tuned_task_rows(lowering_.choices, max(ceil_div(pixels_[0], bands), 1), height, piece_sizes(height));
    return window_.size() == 1 ? round_up(rows, run_) : rows;
  }

  void expand_into(const Band& band, const TaskGrid& grid) {
    const Stage& expansion = group_.stages.front();
    const Matrices& matrices = *matrices_;
    const Shape image = part_of(expansion.domain, 2);
    const Expr row_pixels = element_count(part_of(image, 1));
    const Exprs corner = band.corner();
    const Expr first_row = code_.let_index("first", clamp(corner[0], 0, image[0]), image[0] + 1);
    const Expr rows = code_.let_index(
        "rows", clamp(corner[0] + band.height(), first_row, image[0]) - first_row, image[0] + 1);
    const MatrixPart part{.first_row = (grid.matrix * image[0] + first_row) * row_pixels};
    band.clear_padding();

    const Piece pixels{rows * row_pixels, band.most_height() * row_pixels};
    const Finish finish = [&](Expr row, Expr, const auto& sum) {
      Exprs coordinates =
          concatenated({first_row + row / row_pixels}, unflatten(row % row_pixels, part_of(image, 1)));
      const Exprs position = coordinates;
      for (size_t axis = 0; axis < corner.size(); ++axis) {
        coordinates[axis] = coordinates[axis] - corner[axis];
      }
      code_.branch(band.reaches(position), [&] {
        for_each_column(code_, block_, grid.panels.number, channels_, [&](Expr column) {
          const Exprs point =
              concatenated({grid.matrix, grid.panels.number * block_.columns() + column}, position);
          emit_epilogue(lowering_, expansion, point, sum(column),
                        {group_.handed_on[0], band.at(column, coordinates)});
        });
      });
    };
    if (integer_product_) {
      const StagedRows left =
          integer_product_->staged(pixels, grid.rows_key(), left_elements(matrices, part));
      return integer_product_->emit(left, grid.panels, grid.panels.number, finish);
    }
    const Epilogue epilogue{finish,
                            finishes_in_registers(lowering_.choices, expansion, estimate(matrices.depth))};
    const Factors factors{micro_kernel_for(lowering_.target, DType::float32),
                          left_operand(lowering_, matrices, part, pixels, grid.rows_key()),
                          Panels(lowering_, right_operand(matrices, 0), block_, 1)
                              .supply(grid.panels.number, 1, grid.panels.number)};
    emit_product(code_, {.tile = block_, .rows = pixels, .terms = factors, .result = epilogue});
  }

  /// `pixel` and `column` count from the task's first.
  [[nodiscard]] Exprs point_at(const TaskGrid& grid, Exprs pixel, Expr column) const {
    pixel[0] = pixel[0] + grid.rows.start();
    return concatenated({grid.matrix, grid.panels.number * block_.columns() + column}, pixel);
  }

  /// A task writes a line or two of each pixel, which no core foresees. So it asks for the run below `first`.
  void prefetch_results(const TaskGrid& grid, Exprs first) {
    if (!prefetches_results(lowering_.choices)) return;
    first[0] = first[0] + (window_.size() == 1 ? run_ : 1);
    code_.branch(first[0] < grid.rows.length(), [&] {
      code_.loop("pixel", run_, [&](Expr step) {
        Exprs pixel = first;
        pixel.back() = pixel.back() + step;
        for (int64_t column = 0; column < block_.columns(); column += floats_per_cache_line)
          prefetch_epilogue(lowering_, stage_, point_at(grid, pixel, column));
      });
    });
  }

  void emit_run(const Band& band, const TaskGrid& grid, const Exprs& outer, const Piece& run) {
    const int64_t width = block_.columns();
    const Buffer sums = code_.buffer("sums", DType::float32, run_ * width, Scope::local);
    prefetch_results(grid, concatenated(outer, {run.start()}));
    code_.vector_loop("c", width, block_.lanes, [&](Expr channel) {
      Exprs totals;
      for (int64_t pixel = 0; pixel < run_; ++pixel) {
        totals.push_back(code_.let("sum", cast(DType::float32, 0)));
      }
      code_.loops("tap", part_of(taps_, 0, taps_.size() - 1), [&](const Exprs& tap) {
        emit_taps(band, channel, concatenated(outer, {run.start()}), tap, totals);
      });
      for (int64_t pixel = 0; pixel < run_; ++pixel) {
        code_.store(sums[pixel * width + channel], totals[pixel]);
      }
    });
    code_.loop("pixel", run.length(), [&](Expr pixel) {
      for_each_column(code_, block_, grid.panels.number, channels_, [&](Expr column) {
        emit_epilogue(lowering_, stage_, point_at(grid, concatenated(outer, {run.start() + pixel}), column),
                      cast(node_.definition.dtype(), sums[pixel * width + column]));
      });
    });
  }

  /// One line of the window, for each pixel of the run from `position`. Each input is loaded once.
  void emit_taps(const Band& band, Expr channel, const Exprs& position, const Exprs& outer_tap,
                 const Exprs& totals) {
    const auto emit_some = [&](Expr first_tap, int64_t count) {
      struct Use {
        int64_t pixel;
        int64_t tap;
      };
      Exprs weights;
      std::map<int64_t, std::vector<Use>> uses_by_offset;
      for (int64_t tap = 0; tap < count; ++tap) {
        const Expr line = weights_.line(0, concatenated(outer_tap, {first_tap + tap}));
        weights.push_back(
            code_.let("w", cast(DType::float32, weights_.buffer[line * block_.columns() + channel])));
        for (int64_t pixel = 0; pixel < run_; ++pixel) {
          uses_by_offset[pixel * window_.back().stride + tap * window_.back().dilation].push_back(
              {pixel, tap});
        }
      }
      for (const auto& [offset, uses] : uses_by_offset) {
        Exprs at = position;
        at.back() = at.back() + uses[0].pixel;
        const Expr input =
            code_.let("x", band.under(channel, at, concatenated(outer_tap, {first_tap + uses[0].tap})));
        for (const Use use : uses) {
          code_.assign(totals[use.pixel], fma(input, weights[use.tap], totals[use.pixel]));
        }
      }
    };
    const int64_t count = taps_.back().as_integer().value_or(INT64_MAX);
    if (count <= lowering_.target.registers - 2 - run_) return emit_some(0, count);
    code_.loop("tap", taps_.back(), [&](Expr tap) { emit_some(tap, 1); });
  }

  Lowering& lowering_;
  Code& code_;
  const Group& group_;
  const Stage& stage_;
  const Node& node_;
  const Window& window_;
  int64_t channels_;
  Shape pixels_;
  Shape taps_;
  int64_t run_ = 1;  ///< pixels
  Tile block_;       ///< its columns are a task's channels
  PanelRun weights_;
  std::optional<Matrices> matrices_;  ///< of the pointwise convolution
  std::optional<IntegerProduct> integer_product_;
};

}  // namespace

void emit_depthwise(Lowering& lowering, const Group& group) { Depthwise(lowering, group).emit(); }

}  // namespace ingot
