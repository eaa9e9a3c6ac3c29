// A 3x3 convolution by Winograd's method. A task transforms the inputs of a block of tiles once. Then, for
// each panel of filters, it does one small product for each point of the transform, and transforms those
// back. Bytes are transformed to int16, and give exact sums. Filters are transformed when compiling, but for
// those of a float convolution that are narrower than float32: they stay so, and each task transforms them.
#include <algorithm>

#include "compiler/schedule/cpu/band.hpp"
#include "compiler/schedule/cpu/integer/steps.hpp"
#include "compiler/schedule/cpu/knobs.hpp"
#include "compiler/schedule/cpu/panels.hpp"
#include "compiler/schedule/cpu/task_grid.hpp"
#include "compiler/schedule/cpu/templates.hpp"
#include "compiler/schedule/cpu/winograd_filters.hpp"
#include "compiler/schedule/point.hpp"
#include "compiler/target/fleet.hpp"

namespace ingot {
namespace {

constexpr int64_t skew_bytes = 64;  // between the points' matrices, which would otherwise share cache sets

std::optional<StridedConstant> filters_of(const Lowering& lowering, const Node& conv) {
  return as_strided_constant(lowering, lowering.graph.shape(conv.inputs[1]),
                             [&](const Exprs& i) { return Access{conv.inputs[1], i}; });
}

bool has_narrow_filters(const Lowering& lowering, const Node& conv) {
  const Shape& shape = lowering.graph.shape(conv.inputs[1]);
  if (!static_sizes(shape)) return false;
  const ValueId source = behind_widening(lowering, {conv.inputs[1], axis_counters(shape)}).value;
  const Node* producer = lowering.fusion.producers[source];
  return producer != nullptr ? producer->is<primitive::Unpack>()
                             : lowering.graph[source].constant.has_value();
}

class Winograd {
 public:
  Winograd(Lowering& lowering, const Stage& stage, int side)
      : lowering_(lowering),
        code_(lowering.code),
        stage_(stage),
        node_(stage.root()),
        transform_(side, is_integer_product(node_)),
        factor_type_(transform_.is_exact() ? DType::int16 : DType::float32),
        sum_type_(node_.definition.dtype()),
        per_word_(size_of(sum_type_) / size_of(factor_type_)),
        size_(transform_.size()),
        filters_(filters_of(lowering, node_)),
        channels_(estimate(lowering.graph.shape(node_.inputs[1])[1])),
        tile_stride_(round_up(channels_, per_word_)),
        tile_grid_{stage.domain[0], ceil_div(stage.domain[2], side), ceil_div(stage.domain[3], side)} {}

  void emit() {
    const Expr tiles = element_count(tile_grid_);
    const int64_t points = size_ * size_;
    const int64_t filters = estimate(stage_.domain[1]);
    const int64_t steps = tile_stride_ / per_word_;
    const Target target = transform_.is_exact() ? seen_by_tiles(lowering_.target, DotForm::pairs)
                          : filters_            ? lowering_.target
                                                : with_one_strip(lowering_.target);
    const Blocking blocking = blocking_for(target, estimate(tiles), filters, steps);
    tile_ = blocking.tile;
    const int64_t width = tile_.columns();
    const TaskGrid grid(code_, 1, {tiles, blocking.most_rows},
                        {ceil_div(filters, width) / joint_, blocking.panels});

    input_stride_ = blocking.most_rows * tile_stride_ + skew_bytes / size_of(factor_type_);
    product_stride_ = blocking.most_rows * width + skew_bytes / size_of(sum_type_);
    inputs_ = code_.buffer("inputs", factor_type_, points * input_stride_, Scope::scratch);
    products_ = code_.buffer("products", sum_type_, joint_ * points * product_stride_, Scope::scratch);
    const auto corner_of = [&](Expr tile) {
      return unflatten(code_.let_index("tile", grid.rows.start() + tile, tiles), tile_grid_);
    };
    code_.unless_staged(grid.rows_key(), [&] {
      code_.loop("t", grid.rows.length(), [&](Expr tile) { transform_input(tile, corner_of(tile)); });
    });

    const int64_t strip = strip_width(target, tile_, filters);
    Product product{.tile = tile_,
                    .rows = grid.rows,
                    .right = {.depth = {steps},
                              .count = joint_ * points,
                              .strips = width / strip,
                              .strip_lines = points * steps,
                              .runs = joint_,
                              .run_distance = width / strip * points}};
    product.destination = [&](Expr tile, Expr panel) {
      return products_[(panel % joint_ * points + panel / joint_) * product_stride_ + tile * width];
    };
    if (!filters_) product.right.gap = 1;  // or all points would share cache sets
    product.right.buffer =
        filters_ ? lowering_.packed(transformed_filters(*filters_, transform_, strip), factor_type_)
                 : code_.buffer("filters", DType::float32, points * (channels_ + product.right.gap) * width,
                                Scope::scratch);
    const auto input_at = [&](Expr tile, Expr panel, Expr channel) {
      return inputs_[panel / joint_ * input_stride_ + tile * tile_stride_ + channel];
    };
    if (transform_.is_exact()) {
      take_integer_steps(code_, product, DotForm::pairs, factor_type_,
                         [&](Expr tile, Expr panel, const Exprs&) { return input_at(tile, panel, 0); });
    } else {
      product.left = [&](Expr tile, Expr panel, const Exprs& k) { return input_at(tile, panel, k[0]); };
    }
    code_.loop("slot", grid.panels.length(), [&](Expr slot) {
      const Expr panel = (grid.panels.start() + slot) * joint_;
      if (filters_) {
        product.right.first = panel * product.right.strips * points;
      } else {
        transform_filters(panel, product.right);
      }
      emit_product(code_, product);
      code_.loops("t", {joint_, grid.rows.length()}, [&](const Exprs& i) {
        transform_output(i[0] * points * product_stride_ + i[1] * width, corner_of(i[1]), panel + i[0]);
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
    const int64_t input_bytes = size_ * size_ * blocking.most_rows * steps * size_of(sum_type_);
    const bool shares_inputs =
        filters_ && panels % 2 == 0 && panels >= 8 && input_bytes > target.l2_bytes / 2;
    joint_ = choices.number("joint_panels", shares_inputs ? 2 : 1, joints);
    blocking.panels =
        choices.count("task_panels", blocking.panels, panels / joint_, piece_sizes(panels / joint_));
    return blocking;
  }

  void transform_filters(Expr panel, const PanelRun& transformed) {
    const RightOperand filters{
        1, {channels_, 3, 3}, stage_.domain[1], [&](Expr, const Exprs& k, Expr filter) {
          return Access{node_.inputs[1], concatenated({filter}, k)};
        }};
    const PanelRun taps = Panels(lowering_, filters, tile_, 1).supply(panel, 1, panel);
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

  void transform_input(Expr tile, const Exprs& corner) {
    const auto lanes = static_cast<int>(tile_.lanes * per_word_);
    const Expr padding = cast(factor_type_, padding_of(lowering_, node_));
    const Window& window = node_.as<primitive::Conv>()->window;
    const Shape& input = lowering_.graph.shape(node_.inputs[0]);
    const Expr top = corner[1] * transform_.side() - window[0].pad_before;
    const Expr left = corner[2] * transform_.side() - window[1].pad_before;
    const Buffer half = code_.buffer("half", factor_type_, size_ * size_ * channels_, Scope::scratch);
    const auto transform_column = [&](Expr x, bool is_whole) {
      code_.vector_loop("c", channels_, lanes, [&](Expr channel) {
        const Exprs values = transform_.of_input(line_of([&](int64_t y) {
          const Expr inside =
              is_whole ? true : top + y >= 0 && top + y < input[2] && left + x >= 0 && left + x < input[3];
          const Expr element =
              cast(factor_type_, lowering_.read({node_.inputs[0], {corner[0], channel, top + y, left + x}}));
          return element.is(Op::load) ? predicated(element, inside)
                                      : select(inside, predicated(element, inside), padding);
        }));
        for (int64_t y = 0; y < size_; ++y) {
          code_.store(half[(y * size_ + x) * channels_ + channel], values[y]);
        }
      });
    };
    code_.loop("x", size_, [&](Expr x) {
      code_.branch(
          top >= 0 && top + size_ <= input[2] && left + x >= 0 && left + x < input[3],
          [&] { transform_column(x, true); }, [&] { transform_column(x, false); });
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
  }

  /// The tile's products lie from `start` on.
  void transform_output(Expr start, const Exprs& corner, Expr panel) {
    const int64_t side = transform_.side();
    const int64_t width = tile_.columns();
    const Buffer half = code_.buffer("half", sum_type_, side * size_ * width, Scope::local);
    const Buffer line = code_.buffer("line", sum_type_, side * width, Scope::local);
    const int lanes = tile_.lanes * (tile_.vectors % 2 == 0 ? 2 : 1);
    code_.loop("x", size_, [&](Expr x) {
      code_.vector_loop("c", width, lanes, [&](Expr column) {
        const Exprs values = transform_.of_products(line_of(
            [&](int64_t y) { return products_[(y * size_ + x) * product_stride_ + start + column]; }));
        for (int64_t y = 0; y < side; ++y) code_.store(half[(y * size_ + x) * width + column], values[y]);
      });
    });
    const Piece rows{stage_.domain[2], side, corner[1]};
    const Piece columns{stage_.domain[3], side, corner[2]};
    code_.loop("y", rows.length(), [&](Expr y) {
      code_.vector_loop("c", width, lanes, [&](Expr column) {
        const Exprs values = transform_.of_products(
            line_of([&](int64_t x) { return half[(y * size_ + x) * width + column]; }));
        for (int64_t x = 0; x < side; ++x) code_.store(line[x * width + column], values[x]);
      });
      code_.loop("x", columns.length(), [&](Expr x) {
        for_each_column(code_, tile_, panel, stage_.domain[1], [&](Expr column) {
          emit_epilogue(lowering_, stage_,
                        {corner[0], panel * width + column, rows.start() + y, columns.start() + x},
                        transform_.true_sum(line[x * width + column]));
        });
      });
    });
  }

  Lowering& lowering_;
  Code& code_;
  const Stage& stage_;
  const Node& node_;
  WinogradTransform transform_;
  DType factor_type_;
  DType sum_type_;
  int64_t per_word_;  ///< how many channels a step of the product takes
  int64_t size_;
  std::optional<StridedConstant> filters_;  ///< unless they are narrow
  int64_t channels_;
  int64_t tile_stride_;
  Shape tile_grid_;
  Tile tile_;
  int64_t joint_ = 1;  ///< panels of filters that take turns at one point's inputs, while those are in cache
  Buffer inputs_;      ///< [point][tile][channel]
  Buffer products_;    ///< [panel][point][tile][column]
  int64_t input_stride_ = 0;
  int64_t product_stride_ = 0;
};

}  // namespace

int winograd_side(Lowering& lowering, const Stage& stage) {
  const primitive::Conv& conv = *stage.root().as<primitive::Conv>();
  const auto is_plain = [](const WindowAxis& axis) {
    return axis.size == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  if (conv.groups != 1 || conv.window.size() != 2 || !std::ranges::all_of(conv.window, is_plain)) return 0;
  const auto filters = filters_of(lowering, stage.root());
  if (!filters && !has_narrow_filters(lowering, stage.root())) return 0;
  const Shape& output = stage.domain;
  const int64_t images = output[0].as_integer().value_or(1);
  const int64_t height = estimate(output[2]);
  const int64_t width = estimate(output[3]);
  const auto side_up_to = [&](int largest, int usual) {
    std::vector<int64_t> sides;
    for (int side = 0; side <= largest; side += 2) sides.push_back(side);
    return static_cast<int>(lowering.choices.number("winograd_side", usual, sides, Shapes::weights));
  };
  if (!is_integer_product(stage.root())) {
    const Expr channels = lowering.graph.shape(stage.root().inputs[1])[1];
    return side_up_to(4, choose_winograd_side(lowering.target, images, height, width, estimate(channels),
                                              estimate(output[1]), filters.has_value()));
  }
  if (!filters || !is_signed(filters->tensor.dtype()) || lowering.target.arch != "x86_64") return 0;
  const int64_t largest = largest_sum(*filters);
  int side = 4;
  while (side > 0 && largest >= WinogradTransform(side, true).sum_limit()) side -= 2;
  return side_up_to(side, choose_integer_winograd_side(lowering.target, images, height, width,
                                                       filters->sizes[1], filters->sizes[0], side));
}

void emit_winograd(Lowering& lowering, const Stage& stage, int side) {
  lowering.needed_share = (side + 2) * (side + 2) / (9.0 * side * side);
  if (is_integer_product(stage.root()))
    lowering.needed_share *= share_of_multiplications(lowering.target, DotForm::pairs);
  Winograd(lowering, stage, side).emit();
}

}  // namespace ingot
