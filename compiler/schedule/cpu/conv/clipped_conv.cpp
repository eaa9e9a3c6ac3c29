// A convolution that never multiplies its padding. It takes one tap after the other, and each is a pointwise
// product of just those pixels of the task's box at which the tap lies inside the input:
//
//     . . . . . .       The upper left tap of a 3x3 window with dilation 2. Its pixels are listed, and are
//     . . . . . .       the rows of a product, so a tile may run from one line of them into the next. The
//     . . x x x x       products of all taps add up in scratch memory, which the epilogue then reads.
//     . . x x x x
//
// A deep tap that has to be copied is cut into several such *parts*. A tap that never lies inside has no
// weights.
#include <algorithm>
#include <functional>
#include <optional>
#include <vector>

#include "compiler/schedule/cpu/conv/conv_grid.hpp"
#include "compiler/schedule/cpu/conv/direct_cost.hpp"
#include "compiler/schedule/cpu/conv/taps.hpp"
#include "compiler/schedule/cpu/matmul/integer/product.hpp"
#include "compiler/schedule/cpu/matmul/knobs.hpp"
#include "compiler/schedule/cpu/matmul/sparse_rows.hpp"
#include "compiler/schedule/cpu/templates.hpp"

namespace ingot {
namespace {

class ClippedConv {
 public:
  ClippedConv(Lowering& lowering, const Stage& stage)
      : lowering_(lowering),
        code_(lowering.code),
        stage_(stage),
        node_(stage.root()),
        window_(node_.as<primitive::Conv>()->window),
        image_(part_of(lowering.graph.shape(node_.inputs[0]), 2)),
        filters_(filters_of(lowering.graph, node_)),
        channels_(*filters_.depth.back().as_integer()),
        depth_(clipped_depth(lowering, node_)),
        is_in_place_(clips_in_place(lowering, node_)),
        skips_zeros_(clips_zeros(lowering, node_) && lowering.choices.flag("skips_zeros", true)) {
    for (size_t axis = 0; axis < window_.size(); ++axis) {
      const IndexRange taps = live_taps(window_[axis], image_[axis]);
      first_taps_.push_back(taps.first);
      parts_.push_back(taps.count());
      pixels_ *= modest_size(window_[axis].positions, window_.size());
    }
    parts_.emplace_back(channels_ / depth_);
    const int64_t rows = std::clamp<int64_t>(pixels_, 1, most_rows_per_task);
    if (is_integer_product(node_))
      integers_.emplace(lowering, node_, live_filters(), parts_.size(), rows, true);
    tile_ = integers_
                ? integers_->blocking().tile
                : tuned_tile(lowering.choices, "tile", lowering.target, rows, estimate(filters_.columns));
  }

  void emit() {
    ConvGrid grid(lowering_, stage_, blocking());
    grid.for_each_slice([&] { emit_slice(grid); });
  }

 private:
  void emit_slice(const ConvGrid& grid) {
    const Piece& panels = grid.tasks().panels;
    const Piece pixels = grid.pixels();
    const int64_t width = tile_.columns();
    most_pixels_ = pixels.size;
    sums_ =
        code_.buffer("sums", node_.definition.dtype(), panels.size * most_pixels_ * width, Scope::scratch);
    pixels_inside_ = code_.buffer("pixels", DType::index, most_pixels_, Scope::scratch);
    sources_ = code_.buffer("sources", DType::index, most_pixels_, Scope::scratch);
    const auto for_each_sum = [&](const std::function<void(Expr pixel, Expr slot)>& visit) {
      pixels.for_each_taken(code_, [&](Expr pixel) {
        code_.loop("slot", panels.length(), [&](Expr slot) { visit(pixel, slot); });
      });
    };

    // The sums start as if all taps lay in the padding.
    const auto all_padding = padding_times(filters_, false);
    for_each_sum([&](Expr pixel, Expr slot) {
      code_.vector_loop("c", width, tile_.lanes, [&](Expr column) {
        code_.store(sum_at(pixel, slot, column), all_padding(panels.start() + slot, column));
      });
    });
    code_.loops("tap", part_of(parts_, 0, window_.size()), [&](const Exprs& tap) {
      const Piece rows = list_pixels_inside(grid, tap);
      code_.branch(rows.taken().count > 0, [&] {
        code_.loop("part", parts_.back(), [&](Expr number) {
          const Exprs part = concatenated(tap, {number});
          const StagedRows left = left_of(grid, rows, part);
          integers_ ? add_integers(left, panels, part) : add_floats(left, panels, part);
        });
      });
    });
    for_each_sum([&](Expr pixel, Expr slot) {
      grid.finish(pixel, slot, [&](Expr column) { return sum_at(pixel, slot, column); });
    });
  }

  /// Their depth is the parts, and then a part's channels.
  [[nodiscard]] RightOperand live_filters() const {
    return {filters_.groups, concatenated(parts_, {depth_}), filters_.columns,
            [this](Expr group, const Exprs& k, Expr column) {
              Exprs whole;
              for (size_t axis = 0; axis < window_.size(); ++axis)
                whole.push_back(first_taps_[axis] + k[axis]);
              return filters_.element(group, concatenated(whole, {k[window_.size()] * depth_ + k.back()}),
                                      column);
            }};
  }

  /// A task's pixels and its sums stay in cache. Tasks that share a box each copy or list it, so those are
  /// few.
  [[nodiscard]] Blocking blocking() const {
    Choices& choices = lowering_.choices;
    const int64_t room = lowering_.target.l2_bytes / size_of(DType::float32);
    const int64_t all_rows = std::max<int64_t>(pixels_, 1);
    const int64_t fitting =
        std::clamp<int64_t>(room / 2 / depth_, 72, skips_zeros_ ? 128 : most_rows_per_task);
    const int64_t rows = choices.count("task_rows", fitting, 4 * most_rows_per_task, {48, 96, 192, 384});
    const int64_t panels = ceil_div(estimate(filters_.columns), tile_.columns());
    if (filters_.groups != 1) return {tile_, 1, rows, panels};

    const double cycles =
        product_cycles(tile_, all_rows, estimate(filters_.columns), estimate(element_count(parts_)) * depth_);
    const int64_t boxes = std::max<int64_t>(stage_.domain[0]->bounds.low, 1) * ceil_div(all_rows, rows);
    const int64_t tasks = std::min<int64_t>(useful_tasks(cycles), is_in_place_ && !skips_zeros_ ? 32 : 8);
    const int64_t most =
        std::min(ceil_div(panels, ceil_div(tasks, boxes)), room / 2 / rows / tile_.columns());
    const int64_t unit = skips_zeros_ ? SparseRows::panels_at_once(tile_, panels) : 1;
    const int64_t usual = even_piece(panels, skips_zeros_ ? std::max(most, 2 * unit) : most);
    return {tile_, 1, rows, round_up(choices.count("task_panels", usual, panels, piece_sizes(panels)), unit)};
  }

  [[nodiscard]] Expr sum_at(Expr pixel, Expr slot, Expr column) const {
    return sums_[(slot * most_pixels_ + pixel) * tile_.columns() + column];
  }

  /// What the padding would add to a column of a panel of `filters`, or of one of its parts.
  std::function<Expr(Expr panel, Expr column)> padding_times(const RightOperand& filters, bool is_by_part) {
    const Expr padding = cast(sums_.dtype, padding_of(lowering_, node_));
    if (node_.inputs.size() <= 2) return [padding](Expr, Expr) { return padding; };
    ConstantPanels panels(*constant_of(lowering_, filters), tile_.columns(), depth_);
    if (is_by_part) panels.take_lines_apart();
    const Buffer totals = lowering_.packed(column_sums(panels, 1), DType::int32);
    return [=, this](Expr panel, Expr column) { return padding * totals[panel * tile_.columns() + column]; };
  }

  /// Gives the rows of the tap's product: those of the whole box, of which the task takes its own pixels.
  Piece list_pixels_inside(const ConvGrid& grid, const Exprs& tap) {
    Exprs corner;
    Shape counts;
    for (size_t axis = 0; const Piece& piece : grid.box()) {
      const auto [first, end] = positions_inside(window_[axis], image_[axis], first_taps_[axis] + tap[axis]);
      const IndexRange inside =
          clipped(code_, {first - piece.start(), end - piece.start()}, piece.length(), piece.size);
      corner.push_back(inside.first);
      counts.push_back(inside.count());
      ++axis;
    }
    code_.loops("i", counts, [&](const Exprs& i) {
      Exprs position;
      Exprs source;
      for (size_t axis = 0; axis < i.size(); ++axis) {
        position.push_back(corner[axis] + i[axis]);
        source.push_back(
            window_[axis].source(grid.box()[axis].start() + position[axis], first_taps_[axis] + tap[axis]));
      }
      code_.store(pixels_inside_[flatten(i, counts)], grid.pixel_at(position));
      code_.store(sources_[flatten(i, counts)], flatten(source, image_));
    });
    Piece rows{code_.let_index("rows", element_count(counts), most_pixels_ + 1), most_pixels_};
    if (const auto pixels = grid.pixels().slice) {
      const Expr first = listed_before(grid.position_in_box(pixels->first), corner, counts);
      const Expr end = listed_before(grid.position_in_box(pixels->first + pixels->count), corner, counts);
      rows.slice = Slice{first, code_.let_index("count", end - first, most_pixels_ + 1)};
    }
    return rows;
  }

  /// How many pixels of a part of the box come before `position`.
  Expr listed_before(const Exprs& position, const Exprs& corner, const Shape& counts) {
    Expr before = 0;
    for (size_t axis = counts.size(); axis-- > 0;) {
      const Expr offset = position[axis] - corner[axis];
      before = clamp(offset, 0, counts[axis]) * element_count(part_of(counts, axis + 1)) +
               select(offset >= 0 && offset < counts[axis], before, 0);
    }
    return code_.let_index("before", before, most_pixels_ + 1);
  }

  StagedRows left_of(const ConvGrid& grid, Piece rows, const Exprs& part) {
    const Expr group = grid.group_of(0);
    const Expr key = rows.key_of_taken(
        (grid.tasks().rows_key() * filters_.groups + group) * element_count(parts_) + flatten(part, parts_));
    const auto pixel_of = [this](Expr row) {
      return unflatten(code_.let_index("source", sources_[row], element_count(image_)), image_);
    };
    const auto read = [this, image = grid.tasks().matrix, first = group * channels_ + part.back() * depth_](
                          const Exprs& pixel, Expr k) {
      return lowering_.read({node_.inputs[0], concatenated({image, first + k}, pixel)});
    };
    if (is_in_place_)
      return {rows, key, [=](Expr row, Expr, const Exprs& k) { return read(pixel_of(row), k.back()); }};

    const DType dtype = integers_ ? integers_->left_type() : DType::float32;
    // The last line of the cache keeps the rows out of each other's sets, and is a product of bytes' slack.
    const int64_t line = 64 / size_of(dtype);
    const int64_t stride = round_up(depth_, line) + line;
    const Buffer left = code_.buffer("left", dtype, most_pixels_ * stride, Scope::scratch);
    // Planes are read a few at a time, each from end to end.
    const bool is_planar = has_planar_input(lowering_.graph, node_);
    const int lanes = lowering_.target.lanes * (is_planar ? 1 : integers_ ? 4 : 2);
    // Any row of the box may be in the sample that looks for zeros.
    const Piece copied = skips_zeros_ ? Piece{rows.total, rows.size} : rows;
    const auto copy = [&](Expr first, int64_t count) {
      if (count == 0) return;
      copied.for_each_taken(code_, [&](Expr row) {
        const Exprs pixel = pixel_of(row);
        code_.vector_loop("k", count, lanes, [&](Expr k) {
          code_.store(left[row * stride + first + k], staged_as(dtype, read(pixel, first + k)));
        });
      });
    };
    const int64_t block = is_planar ? lanes : depth_;
    code_.loop("block", depth_ / block, [&](Expr number) { copy(number * block, block); });
    copy(depth_ / block * block, depth_ % block);
    return {rows, key, [=](Expr row, Expr, const Exprs& k) { return left[row * stride + k.back()]; }};
  }

  void add_to_sums(Expr row, Expr slot, const std::function<Expr(Expr column)>& term) {
    const Expr pixel = code_.let_index("pixel", pixels_inside_[row], most_pixels_);
    code_.vector_loop("c", tile_.columns(), static_cast<int>(tile_.columns()), [&](Expr column) {
      code_.store(sum_at(pixel, slot, column), sum_at(pixel, slot, column) + term(column));
    });
  }

  /// One part of each of the task's panels.
  PanelRun float_panels(Piece panels, const Exprs& part) {
    const RightOperand all = live_filters();
    const Expr parts = element_count(parts_);
    if (!constant_of(lowering_, all)) {
      const RightOperand one{all.groups, {depth_}, all.columns, [&](Expr group, const Exprs& k, Expr column) {
                               return all.element(group, concatenated(part, k), column);
                             }};
      return Panels(lowering_, one, tile_, panels.size)
          .supply(panels.start(), panels.length(), panels.number * parts + flatten(part, parts_));
    }
    PanelRun run = Panels(lowering_, all, tile_, panels.size).supply(panels.start(), panels.length(), 0);
    run.gap += (estimate(parts) - 1) * depth_;
    run.first_line = flatten(part, parts_) * depth_;
    run.depth = {depth_};
    return run;
  }

  void add_floats(const StagedRows& left, Piece panels, const Exprs& part) {
    const Factors factors{micro_kernel_for(lowering_.target, DType::float32), left.at,
                          float_panels(panels, part)};
    const Epilogue epilogue{std::bind_front(&ClippedConv::add_to_sums, this), true};
    const auto tiles = [&] {
      emit_product(code_, lowering_.target, {tile_, left.rows, panels.length(), false, factors, epilogue});
    };
    if (!skips_zeros_) return tiles();
    const SparseRows rows(lowering_, left.rows, depth_, left.key, estimate(panels.size) * tile_.columns(),
                          [&](Expr row, Expr k) { return left.at(row, 0, {k}); });
    code_.branch(rows.are_listed(), [&] { rows.multiply(tile_, factors.right, panels, epilogue); }, tiles);
  }

  void add_integers(const StagedRows& left, Piece panels, const Exprs& part) {
    const auto padding = padding_times(live_filters(), true);
    const Expr parts = element_count(parts_);
    code_.loop("slot", panels.length(), [&](Expr slot) {
      const Expr panel = (panels.start() + slot) * parts + flatten(part, parts_);
      integers_->emit(left, {panels.total * parts, 1, panel}, panel, [&](Expr row, Expr, const auto& sum) {
        add_to_sums(row, slot, [&](Expr column) { return sum(column) - padding(panel, column); });
      });
    });
  }

  Lowering& lowering_;
  Code& code_;
  const Stage& stage_;
  const Node& node_;
  const Window& window_;
  Shape image_;  ///< of the input
  RightOperand filters_;
  int64_t channels_;  ///< of a group
  int64_t depth_;     ///< of a part
  bool is_in_place_;
  bool skips_zeros_;
  Exprs first_taps_;    ///< that have weights, along each axis
  Shape parts_;         ///< how many taps have weights along each axis, and the parts of each tap
  int64_t pixels_ = 1;  ///< about, of an image
  std::optional<IntegerProduct> integers_;
  Tile tile_;
  Expr most_pixels_;  ///< of a box
  Buffer sums_;       ///< [panel][pixel][column]
  // For each row of a tap's product: its pixel in the box, and the one in the input that the tap lies on.
  Buffer pixels_inside_;
  Buffer sources_;
};

}  // namespace

bool emit_clipped_conv(Lowering& lowering, const Stage& stage) {
  const Node& node = stage.root();
  if (!clips_taps(lowering, node)) return false;
  ClippedConv(lowering, stage).emit();
  for (size_t axis = 0; axis + 2 < stage.domain.size(); ++axis) {
    if (stage.domain[axis + 2].as_integer())
      lowering.needed_share *= share_inside(lowering.graph, node, axis);
  }
  return true;
}

}  // namespace ingot
