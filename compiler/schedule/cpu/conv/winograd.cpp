// A 3x3 convolution by Winograd's method. A task transforms the inputs of a block of tiles once. Then, for
// each panel of filters, it does one small product for each point of the transform, and transforms those
// back. Bytes are transformed to int16, and give exact sums. Filters are transformed when compiling, but for
// those of a float convolution that are narrower than float32: they stay so, and each task transforms them.
// A tile of floats that is too uneven for the method (winograd_guard.hpp) takes the plain sum instead.
#include <algorithm>
#include <bit>

#include "compiler/schedule/cpu/conv/band.hpp"
#include "compiler/schedule/cpu/conv/winograd_cost.hpp"
#include "compiler/schedule/cpu/conv/winograd_filters.hpp"
#include "compiler/schedule/cpu/conv/winograd_guard.hpp"
#include "compiler/schedule/cpu/matmul/knobs.hpp"
#include "compiler/schedule/cpu/matmul/panels.hpp"
#include "compiler/schedule/cpu/templates.hpp"
#include "compiler/schedule/lowering/point.hpp"
#include "compiler/target/fleet.hpp"

namespace ingot {
namespace {

constexpr int64_t skew_bytes = 64;  // between the points' matrices, which would otherwise share cache sets

std::optional<StridedConstant> filters_of(const Lowering& lowering, const Node& conv) {
  return as_strided_constant(lowering, lowering.graph.shape(conv.inputs[1]),
                             [&](const Exprs& i) { return Access{conv.inputs[1], i}; });
}

class Winograd {
 public:
  Winograd(Lowering& lowering, const Stage& stage, const MicroKernel& kernel, int side,
           std::optional<TileGuard> guard)
      : lowering_(lowering),
        code_(lowering.code),
        stage_(stage),
        node_(stage.root()),
        transform_(side, is_integer_product(node_)),
        kernel_(kernel),
        size_(transform_.size()),
        filters_(filters_of(lowering, node_)),
        channels_(estimate(lowering.graph.shape(node_.inputs[1])[1])),
        tile_stride_(round_up(channels_, kernel.depth())),
        tile_grid_{stage.domain[0], ceil_div(stage.domain[2], side), ceil_div(stage.domain[3], side)},
        guard_(std::move(guard)) {}

  void emit() {
    const Expr tiles = element_count(tile_grid_);
    const int64_t points = size_ * size_;
    const int64_t filters = estimate(stage_.domain[1]);
    const int64_t steps = tile_stride_ / kernel_.depth();
    Target target = kernel_.seen_by_tiles(lowering_.target);
    if (transform_.is_exact() || !filters_) target = with_one_strip(target);
    const Blocking blocking = blocking_for(target, estimate(tiles), filters, steps);
    tile_ = blocking.tile;
    const int64_t width = tile_.columns();
    const TaskGrid grid(
        code_, {1, {tiles, blocking.most_rows}, {ceil_div(filters, width) / joint_, blocking.panels}});

    input_stride_ = blocking.most_rows * tile_stride_ + skew_bytes / size_of(kernel_.factors);
    product_stride_ = blocking.most_rows * width + skew_bytes / size_of(kernel_.sums);
    inputs_ = code_.buffer("inputs", kernel_.factors, points * input_stride_, Scope::scratch);
    products_ = code_.buffer("products", kernel_.sums, joint_ * points * product_stride_, Scope::scratch);
    if (guard_) is_uneven_ = code_.buffer("uneven", DType::boolean, blocking.most_rows, Scope::scratch);
    const auto corner_of = [&](Expr tile) {
      return unflatten(code_.let_index("tile", grid.rows.start() + tile, tiles), tile_grid_);
    };
    code_.unless_staged(grid.rows_key(), [&] {
      code_.loop("t", grid.rows.length(), [&](Expr tile) { transform_input(tile, corner_of(tile)); });
    });

    const int64_t strip = strip_width(target, tile_, filters);
    PanelRun right{.depth = {steps},
                   .gap = filters_ ? 0 : 1,  // or all points would share cache sets
                   .strips = width / strip,
                   .strip_lines = points * steps,
                   .runs = joint_,
                   .run_distance = width / strip * points};
    right.buffer = filters_
                       ? lowering_.packed(transformed_filters(*filters_, transform_, strip), kernel_.factors)
                       : code_.buffer("filters", DType::float32, points * (channels_ + right.gap) * width,
                                      Scope::scratch);
    const auto transformed = [&](Expr tile, Expr panel, const Exprs& k) {
      return inputs_[panel / joint_ * input_stride_ + tile * tile_stride_ + k[0]];
    };
    const RowPlace place = [&](Expr tile, Expr panel) {
      return products_[(panel % joint_ * points + panel / joint_) * product_stride_ + tile * width];
    };
    const Buffer sums =
        code_.buffer("outputs", kernel_.sums, transform_.side() * transform_.side() * width, Scope::local);
    code_.loop("slot", grid.panels.length(), [&](Expr slot) {
      const Expr panel = (grid.panels.start() + slot) * joint_;
      const PanelRun taps = guard_ ? taps_of(panel) : PanelRun{};
      if (guard_ && filters_)
        lowering_.spare_bytes = estimate(taps.buffer.extent) * size_of(taps.buffer.dtype);
      if (filters_) {
        right.first = panel * right.strips * points;
      } else {
        transform_filters(taps, right);
      }
      emit_product(code_,
                   {tile_, grid.rows, joint_ * points, false, Factors{&kernel_, transformed, right}, place});
      code_.loops("t", {joint_, grid.rows.length()}, [&](const Exprs& i) {
        const Exprs corner = corner_of(i[1]);
        code_.branch(
            guard_ ? is_uneven_[i[1]] : false, [&] { sum_plainly(corner, taps, i[0], sums); },
            [&] { transform_output(i[0] * points * product_stride_ + i[1] * width, corner, sums); });
        finish(corner, panel + i[0], sums);
      });
    });
  }

 private:
  /// Sets `joint_`, and counts the panels in such groups.
  Blocking blocking_for(const Target& target, int64_t tiles, int64_t filters, int64_t steps) {
    Choices& choices = lowering_.choices;
    const Tile tile = tuned_tile(choices, "tile", target, tiles, filters);
    Blocking blocking = choose_winograd_blocking(target, tile, tiles, steps, size_ * size_);
    blocking.most_rows = choices.count("task_rows", blocking.most_rows, std::min(tiles, most_rows_per_task),
                                       piece_sizes(tiles));
    const int64_t panels = ceil_div(filters, tile.columns());
    std::vector<int64_t> joints;
    for (int64_t joint = 1; joint <= (filters_ ? 8 : 1); ++joint) {
      if (panels % joint == 0) joints.push_back(joint);
    }
    const int64_t input_bytes = size_ * size_ * blocking.most_rows * steps * size_of(kernel_.sums);
    const bool shares_inputs =
        filters_ && panels % 2 == 0 && panels >= 8 && input_bytes > target.l2_bytes / 2;
    joint_ = choices.number("joint_panels", shares_inputs ? 2 : 1, joints);
    blocking.panels =
        choices.count("task_panels", blocking.panels, panels / joint_, piece_sizes(panels / joint_));
    return blocking;
  }

  /// The filters as they are, from `panel` on.
  PanelRun taps_of(Expr panel) {
    const RightOperand filters{
        1, {channels_, 3, 3}, stage_.domain[1], [&](Expr, const Exprs& k, Expr filter) {
          return Access{node_.inputs[1], concatenated({filter}, k)};
        }};
    return Panels(lowering_, filters, tile_, 1).supply(panel, 1, panel);
  }

  void transform_filters(const PanelRun& taps, const PanelRun& transformed) {
    const int64_t width = tile_.columns();
    code_.loop("k", channels_, [&](Expr channel) {
      code_.vector_loop("c", width, tile_.lanes, [&](Expr column) {
        std::array<Exprs, 3> half;
        for (int x = 0; x < 3; ++x) {
          const auto tap = [&](int y) {
            return cast(DType::float32, taps.buffer[taps.line(0, {channel, y, x}) * width + column]);
          };
          const Exprs values = transform_.of_filter({tap(0), tap(1), tap(2)});
          half[x] = line_of([&](int64_t y) { return values[y]; });
        }
        for (int64_t y = 0; y < size_; ++y) {
          const Exprs values = transform_.of_filter({half[0][y], half[1][y], half[2][y]});
          for (int64_t x = 0; x < size_; ++x) {
            code_.store(transformed.buffer[transformed.line(y * size_ + x, {channel}) * width + column],
                        values[x]);
          }
        }
      });
    });
  }

  /// The values of `element` at 0 to size - 1, each evaluated once.
  Exprs line_of(const std::function<Expr(int64_t)>& element) {
    Exprs values;
    for (int64_t i = 0; i < size_; ++i) values.push_back(code_.let("d", element(i)));
    return values;
  }

  /// Which of the output's rows (axis 0) or columns (axis 1) the tile at `corner` has.
  [[nodiscard]] Piece outputs_of(const Exprs& corner, size_t axis) const {
    return {stage_.domain[axis + 2], transform_.side(), corner[axis + 1]};
  }

  /// Whether `count` of a tile's rows (axis 0) or columns (axis 1), from `first` on, lie outside the padding.
  [[nodiscard]] Expr is_inside(const Exprs& corner, size_t axis, Expr first, int64_t count = 1) const {
    const Expr start = source(corner, axis, first);
    return start >= 0 && start + count <= lowering_.graph.shape(node_.inputs[0])[axis + 2];
  }

  [[nodiscard]] Expr source(const Exprs& corner, size_t axis, Expr offset) const {
    return node_.as<primitive::Conv>()->window[axis].source(corner[axis + 1] * transform_.side(), offset);
  }

  /// An element of a tile's input. `is_whole` promises that it is not in the padding.
  Expr input_at(const Exprs& corner, Expr channel, Expr y, Expr x, bool is_whole) {
    const Expr inside = is_whole ? true : is_inside(corner, 0, y) && is_inside(corner, 1, x);
    const Exprs indices{corner[0], channel, source(corner, 0, y), source(corner, 1, x)};
    const Expr element =
        predicated(cast(kernel_.factors, lowering_.read({node_.inputs[0], indices})), inside);
    return element.is(Op::load)
               ? element
               : select(inside, element, cast(kernel_.factors, padding_of(lowering_, node_)));
  }

  void transform_input(Expr tile, const Exprs& corner) {
    const auto lanes = static_cast<int>(tile_.lanes * kernel_.factors_per_word());
    const Buffer half = code_.buffer("half", kernel_.factors, size_ * size_ * channels_, Scope::scratch);
    const auto transform_column = [&](Expr x, bool is_whole) {
      code_.vector_loop("c", channels_, lanes, [&](Expr channel) {
        const Exprs column = line_of([&](int64_t y) { return input_at(corner, channel, y, x, is_whole); });
        if (guard_) guard_->measure(channel, column);
        const Exprs values = transform_.of_input(column);
        for (int64_t y = 0; y < size_; ++y) {
          code_.store(half[(y * size_ + x) * channels_ + channel], values[y]);
        }
      });
    };
    code_.loop("x", size_, [&](Expr x) {
      if (guard_) guard_->begin_column();
      code_.branch(
          is_inside(corner, 0, 0, size_) && is_inside(corner, 1, x), [&] { transform_column(x, true); },
          [&] { transform_column(x, false); });
      if (guard_) guard_->end_column(x);
    });
    code_.loop("y", size_, [&](Expr y) {
      code_.vector_loop("c", channels_, lanes, [&](Expr channel) {
        const Exprs values = transform_.of_input(
            line_of([&](int64_t x) { return half[(y * size_ + x) * channels_ + channel]; }));
        for (int64_t x = 0; x < size_; ++x) {
          code_.store(inputs_[(y * size_ + x) * input_stride_ + tile * tile_stride_ + channel], values[x]);
        }
      });
    });
    if (!guard_) return;
    code_.store(is_uneven_[tile],
                guard_->is_uneven(outputs_of(corner, 0).length(), outputs_of(corner, 1).length()));
  }

  /// Fills `sums`, which is [y][x][column], for the `slot`-th panel of `taps`.
  void sum_plainly(const Exprs& corner, PanelRun taps, Expr slot, const Buffer& sums) {
    const int64_t side = transform_.side();
    const Buffer patch = code_.buffer("patch", DType::float32, size_ * size_ * channels_, Scope::scratch);
    code_.loops("i", {size_, size_}, [&](const Exprs& i) {
      code_.vector_loop("c", channels_, tile_.lanes, [&](Expr channel) {
        code_.store(patch[(i[0] * size_ + i[1]) * channels_ + channel],
                    input_at(corner, channel, i[0], i[1], false));
      });
    });
    taps.first = taps.first + slot;
    Tile tile = tile_;
    tile.rows = std::bit_floor(static_cast<unsigned>(std::min(tile_.rows, 4)));  // one height for all
    const auto left = [&](Expr pixel, Expr, const Exprs& k) {
      return patch[((pixel / side + k[1]) * size_ + pixel % side + k[2]) * channels_ + k[0]];
    };
    const RowPlace place = [&](Expr pixel, Expr) { return sums[pixel * tile.columns()]; };
    emit_product(code_, {tile, {side * side, side * side}, 1, true, Factors{&kernel_, left, taps}, place});
  }

  /// The same from the tile's products, which lie from `start` on.
  void transform_output(Expr start, const Exprs& corner, const Buffer& sums) {
    const int64_t side = transform_.side();
    const int64_t width = tile_.columns();
    const Buffer half = code_.buffer("half", kernel_.sums, side * size_ * width, Scope::local);
    const int lanes = tile_.lanes * (tile_.vectors % 2 == 0 ? 2 : 1);
    code_.loop("x", size_, [&](Expr x) {
      code_.vector_loop("c", width, lanes, [&](Expr column) {
        const Exprs values = transform_.of_products(line_of(
            [&](int64_t y) { return products_[(y * size_ + x) * product_stride_ + start + column]; }));
        for (int64_t y = 0; y < side; ++y) code_.store(half[(y * size_ + x) * width + column], values[y]);
      });
    });
    code_.loop("y", outputs_of(corner, 0).length(), [&](Expr y) {
      code_.vector_loop("c", width, lanes, [&](Expr column) {
        const Exprs values = transform_.of_products(
            line_of([&](int64_t x) { return half[(y * size_ + x) * width + column]; }));
        for (int64_t x = 0; x < side; ++x) code_.store(sums[(y * side + x) * width + column], values[x]);
      });
    });
  }

  void finish(const Exprs& corner, Expr panel, const Buffer& sums) {
    const int64_t width = tile_.columns();
    const Piece rows = outputs_of(corner, 0);
    const Piece columns = outputs_of(corner, 1);
    code_.loops("i", {rows.length(), columns.length()}, [&](const Exprs& i) {
      for_each_column(code_, tile_, panel, stage_.domain[1], [&](Expr column) {
        emit_epilogue(lowering_, stage_,
                      {corner[0], panel * width + column, rows.start() + i[0], columns.start() + i[1]},
                      transform_.true_sum(sums[(i[0] * transform_.side() + i[1]) * width + column]));
      });
    });
  }

  Lowering& lowering_;
  Code& code_;
  const Stage& stage_;
  const Node& node_;
  WinogradTransform transform_;
  const MicroKernel& kernel_;
  int64_t size_;
  std::optional<StridedConstant> filters_;  ///< unless they are narrow
  int64_t channels_;
  int64_t tile_stride_;
  Shape tile_grid_;
  std::optional<TileGuard> guard_;  ///< for floats
  Buffer is_uneven_;                ///< [tile]
  Tile tile_;
  int64_t joint_ = 1;  ///< panels of filters that take turns at one point's inputs, while those are in cache
  Buffer inputs_;      ///< [point][tile][channel]
  Buffer products_;    ///< [panel][point][tile][column]
  int64_t input_stride_ = 0;
  int64_t product_stride_ = 0;
};

}  // namespace

bool emit_winograd(Lowering& lowering, const Stage& stage) {
  const Node& node = stage.root();
  const primitive::Conv& conv = *node.as<primitive::Conv>();
  const auto is_plain = [](const WindowAxis& axis) {
    return axis.size == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  if (conv.groups != 1 || conv.window.size() != 2 || !std::ranges::all_of(conv.window, is_plain))
    return false;
  const Target& target = lowering.target;
  const bool is_integer = is_integer_product(node);
  const MicroKernel* kernel = micro_kernel_for(target, is_integer ? DType::int16 : DType::float32);
  const auto ready = filters_of(lowering, node);
  const auto filters = is_integer ? ready : as_real_constant(lowering, node.inputs[1]);
  if (kernel == nullptr || !filters) return false;
  const auto factors = is_integer ? std::nullopt : channel_factors(*filters);
  if (is_integer ? !is_signed(filters->tensor.dtype()) : !factors) return false;

  // An integer tile may be only so large that the filters prove its sums exact.
  std::vector<int64_t> sides{0, 2, 4};
  if (is_integer) {
    const int64_t largest = largest_sum(*filters);
    while (sides.back() > 0 && largest >= WinogradTransform(static_cast<int>(sides.back()), true).sum_limit())
      sides.pop_back();
  }
  const ConvExtent extent{stage.domain[0].as_integer().value_or(1), estimate(stage.domain[2]),
                          estimate(stage.domain[3]), filters->sizes[1], filters->sizes[0]};
  const int usual =
      choose_winograd_side(target, *kernel, extent, static_cast<int>(sides.back()), ready.has_value());
  const auto side = static_cast<int>(lowering.choices.number("winograd_side", usual, sides, Shapes::weights));
  if (side == 0) return false;

  std::optional<TileGuard> guard;
  if (factors) guard.emplace(lowering, filters->key(), *factors, side, target.lanes);
  lowering.needed_share = (side + 2) * (side + 2) / (9.0 * side * side) * kernel->needed_share();
  Winograd(lowering, stage, *kernel, side, std::move(guard)).emit();
  return true;
}

}  // namespace ingot
