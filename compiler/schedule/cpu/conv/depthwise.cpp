// A depthwise convolution and its chain (fusion/depthwise_chain.hpp). A task takes a band of rows, and a
// block of channels:
//
//     input  -- copied, or expanded -->  band  -- DepthwiseSums -->  output, and the sums of its rows
//
// A projection needs all channels. A task then takes one block after the other, keeps their results in
// scratch memory, and multiplies those.
#include <algorithm>
#include <functional>
#include <optional>

#include "compiler/fusion/depthwise_chain.hpp"
#include "compiler/schedule/cpu/conv/depthwise_sums.hpp"
#include "compiler/schedule/cpu/conv/expansion.hpp"
#include "compiler/schedule/cpu/templates.hpp"
#include "compiler/schedule/generic/rows.hpp"

namespace ingot {
namespace {

class Depthwise {
 public:
  Depthwise(Lowering& lowering, const Group& group)
      : lowering_(lowering),
        code_(lowering.code),
        chain_(lowering.graph, group),
        stage_(*chain_.filter),
        node_(stage_.root()),
        window_(node_.as<primitive::Conv>()->window),
        channels_(node_.as<primitive::Conv>()->groups),
        pixels_(part_of(stage_.domain, 2)),
        row_pixels_(element_count(part_of(pixels_, 1))),
        sums_(lowering, stage_) {
    takes_all_blocks_ = chain_.projection != nullptr ||
                        (chain_.expansion != nullptr &&
                         runs_by_bands(lowering.graph, target_, {&chain_.expansion->root(), &node_}));
    // In so deep a nest, LLVM keeps an activation's constant in a register throughout.
    if (takes_all_blocks_) --target_.registers;
    if (chain_.expansion != nullptr)
      expansion_.emplace(lowering, target_, *chain_.expansion, node_.inputs[0]);
    block_ = expansion_ ? expansion_->tile() : block_of_channels();
    blocks_ = ceil_div(channels_, block_.columns());
  }

  void emit() {
    const Piece bands{pixels_[0], band_rows()};
    const TaskShape all{stage_.domain[0], bands, {blocks_, blocks_at_once(stage_.domain[0] * bands.count())}};
    // The pixels of a single axis stay in whole runs.
    const int64_t unit = window_.size() == 1 ? sums_.run() : 1;
    const Expr most = ceil_div(all.rows.most(), unit);
    const Tasks tasks({all.count(), most, all.rows.most() * all.panels.size * row_cycles()});
    tasks.emit(code_, [&](Expr number, std::optional<Slice> units) {
      TaskGrid grid(code_, all, number);
      if (!units) return emit_band(grid);
      const Slice taken = tasks.scaled(code_, *units, ceil_div(grid.rows.length(), unit), most);
      code_.branch(taken.count > 0, [&] {
        const Expr rows = min(taken.count * unit, grid.rows.length() - taken.first * unit);
        grid.rows.slice = Slice{taken.first * unit, code_.let_index("others", rows - 1, grid.rows.size) + 1};
        emit_band(grid);
      });
    });
  }

 private:
  void emit_band(const TaskGrid& grid) {
    rows_ = {grid.rows.start() + grid.rows.taken().first, grid.rows.taken().count};
    Band band(lowering_, node_, sums_.box_of(grid.rows), block_.columns(), false, DType::float32,
              block_.columns());
    if (grid.rows.slice)
      band.move_to(rows_.first, window_.size() == 1 ? round_up(rows_.count, sums_.run()) : rows_.count);
    code_.unless_staged(grid.rows.key_of_taken(grid.rows.number), [&] { band.clear_padding(); });
    if (chain_.projection != nullptr) {
      filtered_ =
          code_.buffer("filtered", DType::float32, grid.rows.size * row_pixels_ * channels_, Scope::scratch);
    }
    const Expr kept = kept_rows(grid);
    if (expansion_)
      expansion_->prepare(band, grid.matrix, kept,
                          grid.rows.key_of_taken(grid.rows_key()) * 2 + min(kept, 1));

    code_.loop("block", grid.panels.length(), [&](Expr slot) {
      const Piece channels{channels_, block_.columns(), grid.panels.start() + slot};
      if (expansion_) {
        expand(band, channels.number, kept);
      } else {
        band.fill_inside(grid.matrix, channels.start(), channels.length());
      }
      sums_.emit(band, rows_, block_, channels.number,
                 {std::bind_front(&Depthwise::finish, this, grid, channels.number),
                  std::bind_front(&Depthwise::prefetch_results, this, grid, channels.number),
                  std::bind_front(&Depthwise::reduce_row, this, grid, channels.number)});
    });
    if (chain_.projection != nullptr) project(grid);
  }

  [[nodiscard]] Tile block_of_channels() const {
    const Target& target = lowering_.target;
    const int64_t all = ceil_div(channels_, int64_t{target.lanes});
    const int64_t vectors = target.strip_columns != 0
                                ? target.strip_columns / target.lanes
                                : lowering_.choices.count("vectors", even_piece(all, 64 / target.lanes),
                                                          std::min<int64_t>(all, 16), piece_sizes(all));
    return {1, static_cast<int>(vectors), target.lanes};
  }

  /// Of the input, for one row of a block.
  [[nodiscard]] Expr band_row_bytes() const {
    Expr bytes = block_.columns() * size_of(DType::float32);
    for (const WindowAxis& axis : std::span(window_).subspan(1))
      bytes = bytes * covered_by(axis, axis.positions);
    return max(bytes, 1);
  }

  /// Unless a projection needs them all, they are shared out once the threads outnumber the bands. No thread
  /// then has two in a row, between which it could keep rows.
  [[nodiscard]] Expr blocks_at_once(Expr bands) const {
    if (!takes_all_blocks_) return 1;
    if (chain_.projection != nullptr) return blocks_;
    return select(thread_count() > bands, 1, blocks_);
  }

  /// Roughly, for one row of a block.
  [[nodiscard]] Expr row_cycles() const {
    Expr steps = element_count(part_of(lowering_.graph.shape(node_.inputs[1]), 2)) + 8;
    if (expansion_) steps = steps + lowering_.graph.shape(chain_.expansion->root().inputs[1])[1];
    return row_pixels_ * block_.vectors * steps / 2;
  }

  /// As many as keep the band in cache, and leave enough tasks.
  [[nodiscard]] Expr band_rows() const {
    // Neighbouring bands overlap, and an expansion computes those rows twice unless it keeps them.
    const int64_t l2_bytes = lowering_.target.l2_bytes;
    const int64_t room = l2_bytes / (expansion_ && !takes_all_blocks_ ? 2 : 4);
    Expr fitting = (room / band_row_bytes() - window_[0].span()) / window_[0].stride + 1;
    if (chain_.projection != nullptr)
      fitting = min(fitting, l2_bytes / 4 / max(row_pixels_ * channels_ * size_of(DType::float32), 1));
    const double cycles = static_cast<double>(estimate(
                              element_count(stage_.domain) *
                              (element_count(part_of(lowering_.graph.shape(node_.inputs[1]), 2)) + 8))) /
                          2 / block_.lanes;
    const int64_t other_tasks =
        std::max<int64_t>(stage_.domain[0]->bounds.low, 1) * (takes_all_blocks_ ? 1 : blocks_);
    const int64_t enough_tasks = takes_all_blocks_ ? 14 : 8;
    const Expr bands = max(ceil_div(pixels_[0], max(fitting, 2)),
                           ceil_div(std::min(useful_tasks(cycles), enough_tasks), other_tasks));
    const int64_t height = std::max<int64_t>(estimate(pixels_[0]), 1);
    const Expr rows =
        tuned_task_rows(lowering_.choices, max(ceil_div(pixels_[0], bands), 1), height, piece_sizes(height));
    return window_.size() == 1 ? round_up(rows, sums_.run()) : rows;
  }

  /// How many rows a band shares with the next, if a task that takes all blocks keeps those for it.
  [[nodiscard]] Expr overlap() const {
    return expansion_ && takes_all_blocks_ ? max(window_[0].span() - window_[0].stride, 0) : 0;
  }

  /// How many of the band's first rows this thread has from its last task.
  Expr kept_rows(const TaskGrid& grid) {
    if (overlap() == 0) return 0;
    const Expr next = code_.buffer("next", DType::index, 1, Scope::scratch)[0];
    code_.unless_staged(0, [&] { code_.store(next, -1); });
    const Expr first = grid.panels_key() * pixels_[0] + rows_.first;
    const Expr follows = rows_.first > 0 && eq(next, first);
    const Expr kept = code_.let_index("kept", select(follows, overlap(), 0), overlap() + 1);
    code_.store(next, first + rows_.count);
    return kept;
  }

  void expand(const Band& band, Expr block, Expr kept) {
    if (overlap() == 0) return expansion_->emit(band, block);
    const Expr size = overlap() * band.row_size();
    const Buffer halos = code_.buffer("halos", DType::float32, blocks_ * size, Scope::scratch);
    const auto in_band = [&](Expr row, Expr offset) {
      return band.in_pixel(row * band.row_size() + offset, 0);
    };
    code_.vector_loop("i", kept * band.row_size(), static_cast<int>(block_.columns()),
                      [&](Expr i) { code_.store(in_band(0, i), halos[block * size + i]); });
    expansion_->emit(band, block);
    code_.vector_loop("i", size, static_cast<int>(block_.columns()), [&](Expr i) {
      code_.store(halos[block * size + i], in_band(rows_.count * window_[0].stride, i));
    });
  }

  /// `position` counts from the task's first row.
  [[nodiscard]] Exprs point_at(const TaskGrid& grid, Expr block, Exprs position, Expr column) const {
    position[0] = position[0] + rows_.first;
    return concatenated({grid.matrix, block * block_.columns() + column}, position);
  }

  void finish(const TaskGrid& grid, Expr block, const Exprs& position, const std::function<Expr(Expr)>& sum) {
    for_each_column(code_, block_, block, channels_, [&](Expr column) {
      const Exprs point = point_at(grid, block, position, column);
      Handover handover;
      if (chain_.projection != nullptr)
        handover = {chain_.projection->root().inputs[0],
                    filtered_[flatten(position, pixels_) * channels_ + point[1]]};
      emit_epilogue(lowering_, stage_, point, sum(column), handover);
    });
  }

  /// A task writes a line or two of each pixel, which no core foresees. So it asks for the run below `first`,
  /// or at the top of the next block.
  void prefetch_results(const TaskGrid& grid, Expr block, Exprs first) {
    if (chain_.projection != nullptr || !prefetches_results(lowering_.choices)) return;
    first[0] = first[0] + (window_.size() == 1 ? sums_.run() : 1);
    const Expr is_past = first[0] >= rows_.count;
    first[0] = code_.let_index("row", select(is_past, 0, first[0]), grid.rows.size);
    block = code_.let_index("block", block + select(is_past, 1, 0), blocks_ + 1);
    code_.loop("pixel", sums_.run(), [&](Expr step) {
      Exprs pixel = first;
      pixel.back() = pixel.back() + step;
      for (int64_t column = 0; column < block_.columns(); column += floats_per_cache_line)
        prefetch_epilogue(lowering_, stage_, point_at(grid, block, pixel, column));
    });
  }

  /// While the row is still in the first cache.
  void reduce_row(const TaskGrid& grid, Expr block, Expr row) {
    if (chain_.row_sums == nullptr) return;
    const Walk along(lowering_, *chain_.row_sums, true);
    const Rows rows(lowering_, *chain_.row_sums, along, one_thread_loop(code_, along.extents(), 1));
    const Exprs position = concatenated({row}, Exprs(window_.size() - 1, 0));
    const int64_t width = block_.columns();
    const auto reduce = [&](int64_t columns) {
      code_.vector_loop("c", columns, block_.lanes * (block_.vectors % 4 == 0 ? 4 : 2),
                        [&](Expr column) { rows.emit(point_at(grid, block, position, column), {}, {}); });
    };
    code_.branch(
        channels_ % width == 0 ? true : block < channels_ / width, [&] { reduce(width); },
        [&] { reduce(channels_ % width); });
  }

  void project(const TaskGrid& grid) {
    const Stage& stage = *chain_.projection;
    const Matrices matrices(lowering_.graph, stage, true);
    const Tile tile = tuned_tile(lowering_.choices, "projection_tile", target_, most_rows_per_task,
                                 estimate(matrices.columns));
    const MatrixPart part{.first_row = (grid.matrix * pixels_[0] + rows_.first) * row_pixels_};
    const Expr count = ceil_div(matrices.columns, tile.columns());
    const Factors factors{micro_kernel_for(lowering_.target, DType::float32),
                          [&](Expr row, Expr, const Exprs& k) { return filtered_[row * channels_ + k[0]]; },
                          Panels(lowering_, right_operand(matrices, 0), tile, count).supply(0, count, 0)};
    const Epilogue epilogue{finish_of(lowering_, matrices, part, tile), has_short_epilogue(stage),
                            [&](Expr row, Expr panel, int64_t column) {
                              prefetch_epilogue(
                                  lowering_, stage,
                                  matrices.point(0, part.first_row + row, panel * tile.columns() + column));
                            }};
    const Expr most = grid.rows.size * row_pixels_;
    const Piece rows = grid.rows.slice ? Piece{rows_.count * row_pixels_, most}
                                       : Piece{pixels_[0] * row_pixels_, most, grid.rows.number};
    emit_product(code_, lowering_.target, {tile, rows, count, true, factors, epilogue});
  }

  Lowering& lowering_;
  Code& code_;
  Target target_ = lowering_.target;  ///< as the tiles see it
  DepthwiseChain chain_;
  const Stage& stage_;
  const Node& node_;
  const Window& window_;
  int64_t channels_;
  Shape pixels_;
  Expr row_pixels_;
  DepthwiseSums sums_;
  std::optional<Expansion> expansion_;
  Tile block_;  ///< its columns are a block's channels
  int64_t blocks_ = 1;
  bool takes_all_blocks_ = false;
  Slice rows_;       ///< of the output, that a band is for
  Buffer filtered_;  ///< [pixel][channel], for a projection
};

}  // namespace

std::string emit_depthwise(Lowering& lowering, const Group& group) {
  const DepthwiseChain chain(lowering.graph, group);
  if (std::ranges::any_of(chain.filter->root().as<primitive::Conv>()->window, is_sparse)) {
    emit_sparse_depthwise(lowering, *chain.filter);
  } else {
    Depthwise(lowering, group).emit();
  }
  if (chain.projection != nullptr) return chain.expansion != nullptr ? "inverted_residual" : "separable";
  return chain.expansion != nullptr ? "expanded_depthwise" : "depthwise";
}

}  // namespace ingot
