// A 3x3 convolution by Winograd's method. A task transforms the inputs of a block of tiles once. Then, for
// each panel of filters, it does one small product for each point of the transform, and transforms those
// back.
#include <fmt/core.h>

#include <algorithm>

#include "compiler/schedule/cpu/panels.hpp"
#include "compiler/schedule/cpu/task_grid.hpp"
#include "compiler/schedule/cpu/templates.hpp"
#include "compiler/schedule/cpu/winograd_transform.hpp"
#include "compiler/schedule/point.hpp"

namespace ingot {
namespace {

constexpr int64_t skew = 16;  // floats between the points' matrices, which would otherwise share cache sets

std::optional<StridedConstant> filters_of(const Lowering& lowering, const Node& conv) {
  return as_strided_constant(lowering, lowering.graph.shape(conv.inputs[1]),
                             [&](const Exprs& i) { return Access{conv.inputs[1], i}; });
}

/// Writes [panel][point][channel][width].
void write_transformed_filters(const StridedConstant& source, const WinogradTransform& transform,
                               int64_t width, const ByteSink& sink) {
  const auto matrix = transform.filter_matrix();
  const int64_t size = transform.size();
  const int64_t channels = source.sizes[1];
  std::vector<float> panel(size * size * channels * width);
  const auto transform_one = [&](const float* taps, float* out) {
    for (int64_t y = 0; y < size; ++y) {
      std::array<double, 3> line{};
      for (int64_t x = 0; x < 3; ++x) {
        for (int64_t tap = 0; tap < 3; ++tap) {
          line[x] += matrix[y][tap] * taps[tap * source.strides[2] + x * source.strides[3]];
        }
      }
      for (int64_t x = 0; x < size; ++x) {
        out[(y * size + x) * channels * width] =
            static_cast<float>(matrix[x][0] * line[0] + matrix[x][1] * line[1] + matrix[x][2] * line[2]);
      }
    }
  };
  for (int64_t first = 0; first < source.sizes[0]; first += width) {
    std::ranges::fill(panel, 0.0F);
    for (int64_t channel = 0; channel < channels; ++channel) {
      for (int64_t filter = first; filter < std::min(first + width, source.sizes[0]); ++filter) {
        transform_one(source.tensor.elements<float>().data() + source.start + filter * source.strides[0] +
                          channel * source.strides[1],
                      &panel[channel * width + filter - first]);
      }
    }
    sink(std::as_bytes(std::span(panel)));
  }
}

class Winograd {
 public:
  Winograd(Lowering& lowering, const Stage& stage, int side)
      : lowering_(lowering),
        code_(lowering.code),
        stage_(stage),
        node_(stage.root()),
        transform_(side),
        size_(transform_.size()),
        filters_(*filters_of(lowering, node_)),
        channels_(filters_.sizes[1]),
        tile_grid_{stage.domain[0], ceil_div(stage.domain[2], side), ceil_div(stage.domain[3], side)} {}

  void emit() {
    const Expr tiles = element_count(tile_grid_);
    const int64_t points = size_ * size_;
    const int64_t filters = filters_.sizes[0];
    const Blocking blocking =
        choose_winograd_blocking(lowering_.target, estimate(tiles), filters, channels_, points);
    tile_ = blocking.tile;
    const int64_t width = tile_.columns();
    const int64_t panels = ceil_div(filters, width);
    const TaskGrid grid(code_, 1, {tiles, blocking.most_rows}, {panels, blocking.panels});

    input_stride_ = blocking.most_rows * channels_ + skew;
    product_stride_ = blocking.most_rows * width + skew;
    inputs_ = code_.buffer("inputs", DType::float32, points * input_stride_, Scope::scratch);
    products_ = code_.buffer("products", DType::float32, points * product_stride_, Scope::scratch);
    const auto corner_of = [&](Expr tile) {
      return unflatten(code_.let_index("tile", grid.rows.start() + tile, tiles), tile_grid_);
    };
    code_.unless_staged(grid.rows_key(), [&] {
      code_.loop("t", grid.rows.length(), [&](Expr tile) { transform_input(tile, corner_of(tile)); });
    });

    Product product{.tile = tile_, .rows = grid.rows, .right = {.depth = {channels_}, .count = points}};
    product.left = [&](Expr tile, Expr point, const Exprs& k) {
      return inputs_[point * input_stride_ + tile * channels_ + k[0]];
    };
    product.destination = [&](Expr tile, Expr point) {
      return products_[point * product_stride_ + tile * width];
    };
    product.right.buffer =
        lowering_.packed({fmt::format("winograd {} in panels of {} of {}", size_, width, filters_.key()),
                          panels * points * channels_ * width * size_of(DType::float32),
                          [source = filters_, transform = transform_, width](const ByteSink& sink) {
                            write_transformed_filters(source, transform, width, sink);
                          }});
    code_.loop("slot", grid.panels.length(), [&](Expr slot) {
      const Expr panel = grid.panels.start() + slot;
      product.right.first = panel * points;
      emit_product(code_, product);
      code_.loop("t", grid.rows.length(), [&](Expr tile) { transform_output(tile, corner_of(tile), panel); });
    });
  }

 private:
  /// The values of `element` at 0 to size - 1, each evaluated once.
  Exprs line_of(const std::function<Expr(int64_t)>& element) {
    Exprs values;
    for (int64_t i = 0; i < size_; ++i) values.push_back(code_.let("d", element(i)));
    return values;
  }

  void transform_input(Expr tile, const Exprs& corner) {
    const int lanes = lowering_.target.lanes;
    const Window& window = node_.as<primitive::Conv>()->window;
    const Shape& input = lowering_.graph.shape(node_.inputs[0]);
    const Expr top = corner[1] * transform_.side() - window[0].pad_before;
    const Expr left = corner[2] * transform_.side() - window[1].pad_before;
    const Buffer half = code_.buffer("half", DType::float32, size_ * size_ * channels_, Scope::scratch);
    const auto transform_column = [&](Expr x, bool is_whole) {
      code_.vector_loop("c", channels_, lanes, [&](Expr channel) {
        const Exprs values = transform_.of_input(line_of([&](int64_t y) {
          const Expr inside =
              is_whole ? true : top + y >= 0 && top + y < input[2] && left + x >= 0 && left + x < input[3];
          const Expr element = lowering_.read({node_.inputs[0], {corner[0], channel, top + y, left + x}});
          return element.is(Op::load) ? predicated(element, inside)
                                      : select(inside, predicated(element, inside), 0);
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
          code_.store(inputs_[(y * size_ + x) * input_stride_ + tile * channels_ + channel], values[x]);
        }
      });
    });
  }

  void transform_output(Expr tile, const Exprs& corner, Expr panel) {
    const int64_t side = transform_.side();
    const int64_t width = tile_.columns();
    const Buffer half = code_.buffer("half", DType::float32, side * size_ * width, Scope::local);
    const Buffer line = code_.buffer("line", DType::float32, side * width, Scope::local);
    const int lanes = tile_.lanes * (tile_.vectors % 2 == 0 ? 2 : 1);
    code_.loop("x", size_, [&](Expr x) {
      code_.vector_loop("c", width, lanes, [&](Expr column) {
        const Exprs values = transform_.of_products(line_of(
            [&](int64_t y) { return products_[(y * size_ + x) * product_stride_ + tile * width + column]; }));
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
                        line[x * width + column]);
        });
      });
    });
  }

  Lowering& lowering_;
  Code& code_;
  const Stage& stage_;
  const Node& node_;
  WinogradTransform transform_;
  int64_t size_;
  StridedConstant filters_;
  int64_t channels_;
  Shape tile_grid_;
  Tile tile_;
  Buffer inputs_;    ///< [point][tile][channel]
  Buffer products_;  ///< [point][tile][column]
  int64_t input_stride_ = 0;
  int64_t product_stride_ = 0;
};

}  // namespace

int winograd_side(const Lowering& lowering, const Stage& stage) {
  const primitive::Conv& conv = *stage.root().as<primitive::Conv>();
  const auto is_plain = [](const WindowAxis& axis) {
    return axis.size == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  if (conv.groups != 1 || conv.window.size() != 2 || !std::ranges::all_of(conv.window, is_plain)) return 0;
  const auto filters = filters_of(lowering, stage.root());
  if (!filters) return 0;
  const Shape& output = stage.domain;
  return choose_winograd_side(lowering.target, output[0].as_integer().value_or(1), estimate(output[2]),
                              estimate(output[3]), filters->sizes[1], filters->sizes[0]);
}

void emit_winograd(Lowering& lowering, const Stage& stage, int side) {
  lowering.needed_share = (side + 2) * (side + 2) / (9.0 * side * side);
  Winograd(lowering, stage, side).emit();
}

}  // namespace ingot
