// One tile of rows at a time meets all the panels. Rows that do not lie in memory as the micro-kernel reads
// them, such as the windows of a convolution, are copied first, so scratch memory holds only that one tile.
#include "compiler/schedule/cpu/matmul/integer/product.hpp"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <utility>

#include "compiler/schedule/cpu/conv/band.hpp"
#include "compiler/schedule/cpu/conv/conv_grid.hpp"
#include "compiler/schedule/cpu/matmul/matrix_product.hpp"
#include "compiler/schedule/cpu/scalar/scalar.hpp"
#include "compiler/target/scalar_cores.hpp"

namespace ingot {
namespace {

/// A matrix product or a convolution, as rows that each group multiplies by its own matrix.
struct Operands {
  Expr rows;
  RightOperand right;
  std::function<Exprs(Expr row, Expr column)> point;  ///< the columns of all groups are numbered in turn
  /// Writes the factors of a row, each to the place of its position in the depth.
  std::function<void(Expr group, Expr row, const std::function<Expr(Expr)>& place)> copy;
  /// Set if each row lies in memory, in order.
  std::function<Expr(Expr row, Expr k)> in_memory;
};

Operands operands_of(Lowering& lowering, const Matrices& matrices) {
  const RowElement element = left_elements(matrices, {});
  const auto read = [&lowering, element](Expr row, Expr k) { return lowering.read(element(row, k)); };
  Operands operands{matrices.rows, right_operand(matrices, 0),
                    [&matrices](Expr row, Expr column) { return matrices.point(0, row, column); },
                    [&lowering, &matrices, read](Expr, Expr row, const auto& place) {
                      lowering.code.loop("k", matrices.depth,
                                         [&](Expr k) { lowering.code.store(place(k), read(row, k)); });
                    }};
  if (is_left_ready(lowering, matrices)) operands.in_memory = read;
  return operands;
}

Operands windows_of(Lowering& lowering, const Stage& stage) {
  const Node& conv = stage.root();
  const Shape pixels = concatenated({stage.domain[0]}, part_of(stage.domain, 2));
  const RightOperand right = filters_of(lowering.graph, conv);
  const auto point = [pixels](Expr row, Expr column) {
    Exprs indices = unflatten(row, pixels);
    indices.insert(indices.begin() + 1, column);
    return indices;
  };
  const auto copy = [&lowering, &conv, pixels, depth = right.depth](Expr group, Expr row, const auto& place) {
    Code& code = lowering.code;
    const Window& window = conv.as<primitive::Conv>()->window;
    const Shape& input = lowering.graph.shape(conv.inputs[0]);
    Exprs pixel = unflatten(row, pixels);
    for (size_t axis = 0; axis < pixel.size(); ++axis)
      pixel[axis] = code.let_index("i", pixel[axis], pixels[axis]);
    code.loops("tap", part_of(depth, 0, window.size()), [&](const Exprs& tap) {
      Exprs position;
      Expr is_inside = true;
      for (size_t axis = 0; axis < window.size(); ++axis) {
        const Expr source = position.emplace_back(window[axis].source(pixel[axis + 1], tap[axis]));
        is_inside = is_inside && source >= 0 && source < input[axis + 2];
      }
      const auto fill = [&](const std::function<Expr(Expr channel)>& factor) {
        code.loop("c", depth.back(), [&](Expr c) {
          code.store(place(flatten(concatenated(tap, {c}), depth)), factor(group * depth.back() + c));
        });
      };
      const auto read = [&](Expr channel) {
        return lowering.read({conv.inputs[0], concatenated({pixel[0], channel}, position)});
      };
      code.branch(
          is_inside, [&] { fill(read); }, [&] { fill([&](Expr) { return padding_of(lowering, conv); }); });
    });
  };
  return {element_count(pixels), right, point, copy};
}

/// Of the tiles that fit the registers and hardly pad the weights, the one that takes the fewest
/// instructions.
Tile choose_scalar_tile(const Target& target, const MicroKernel& kernel, int64_t rows, int most_rows,
                        int64_t columns) {
  // Of the 14 general registers, some hold addresses. A word of bytes is loaded, and then spread over two.
  const bool is_float32 = kernel.sums == DType::float32;
  const int registers = is_float32 && has_fpu(target) ? target.registers : 10;
  const int word_registers = is_float32 ? 1 : 2;
  const int word_instructions = is_float32 ? 1 : 3;
  constexpr int most_columns = 8;
  constexpr int64_t least_padding_share = 32;  // columns for each that is only padding
  Tile best;
  int64_t fewest = INT64_MAX;
  for (Tile tile; tile.rows <= most_rows; ++tile.rows) {
    for (tile.vectors = 1; tile.vectors <= most_columns; ++tile.vectors) {
      const int sums = tile.rows * tile.vectors;
      const int64_t panels = ceil_div(columns, tile.columns());
      if (sums + word_registers * (tile.vectors + 1) > registers ||
          (panels * tile.columns() - columns) * least_padding_share > columns)
        continue;
      const int64_t step = 2 * sums + word_instructions * (tile.rows + tile.vectors) + 1;
      const int64_t instructions = ceil_div(rows, int64_t{tile.rows}) * panels * step;
      if (instructions >= fewest) continue;
      fewest = instructions;
      best = tile;
    }
  }
  return best;
}

class ScalarProduct {
 public:
  ScalarProduct(Lowering& lowering, const Stage& stage, Operands operands, StridedConstant weights)
      : lowering_(lowering), stage_(stage), operands_(std::move(operands)), weights_(std::move(weights)) {}

  void emit() {
    const Buffer panels = packed_panels();
    if (!is_in_place_) {
      staged_ = code_.buffer("left", left_type_, tile_.rows * padded_depth_, Scope::scratch);
    }
    const Expr per_group = ceil_div(columns_, tile_.columns());
    code_.loops("tile", {operands_.right.groups, ceil_div(operands_.rows, tile_.rows)}, [&](const Exprs& i) {
      const std::function<Expr(Expr)> row_at = rows_of(i[1]);
      const Factors factors{&kernel_, left_operand(i[0], row_at), {panels, {steps_}, i[0] * per_group}};
      const auto finish_row = [&](Expr row, Expr panel, const auto& sum) {
        finish(i[0], row_at(row), panel, sum);
      };
      emit_product(code_, lowering_.target,
                   {tile_,
                    {tile_.rows, tile_.rows},
                    per_group,
                    true,
                    factors,
                    Epilogue{finish_row, unrolls_epilogue()}});
    });
  }

 private:
  [[nodiscard]] int most_rows() const {
    if (are_few(operands_.rows, 1) != false) return 1;  // a free batch is most likely of one
    const int64_t staged_bytes = lowering_.target.prefers_size ? 1024 : 4096;
    const int64_t fitting =
        is_in_place_ ? most_tile_rows : staged_bytes / (padded_depth_ * size_of(left_type_));
    return static_cast<int>(
        std::min(std::clamp<int64_t>(fitting, 2, most_tile_rows), estimate(operands_.rows)));
  }

  [[nodiscard]] bool unrolls_epilogue() const {
    constexpr int64_t most_operations = 100;
    int64_t operations = 1;
    for (const Member& member : std::span(stage_.members).subspan(1))
      operations += operation_count(member.node->definition);
    return !lowering_.target.prefers_size && has_fpu(lowering_.target) &&
           operations * tile_.rows * tile_.columns() <= most_operations;
  }

  Buffer packed_panels() {
    if (kernel_.sums == DType::float32)
      return Panels(lowering_, operands_.right, tile_, 1).supply(0, 1, 0).buffer;
    const ConstantPanels matrix(weights_, tile_.columns(), depth_, kernel_.depth());
    return packed_in_words(lowering_, matrix, kernel_, weights_.tensor.dtype());
  }

  /// Every tile is whole, so the last one repeats some rows. If it can, it moves back for that.
  std::function<Expr(Expr)> rows_of(Expr tile) {
    const Expr rows = operands_.rows;
    if (rows % tile_.rows == 0) return [first = tile * tile_.rows](Expr row) { return first + row; };
    if (!rows.as_integer())
      return [this, tile, rows](Expr row) { return min(tile * tile_.rows + row, rows - 1); };
    const Expr first =
        code_.let_index("row", min(tile * tile_.rows, rows - tile_.rows), rows - tile_.rows + 1);
    return [first](Expr row) { return first + row; };
  }

  /// The bytes that pad a staged row meet weights of zero.
  LeftOperand left_operand(Expr group, const std::function<Expr(Expr)>& row_at) {
    if (is_in_place_)
      return [&](Expr row, Expr, const Exprs& k) { return operands_.in_memory(row_at(row), k[0]); };
    code_.loop("row", tile_.rows, [&](Expr row) {
      operands_.copy(group, code_.let_index("row", row_at(row), operands_.rows),
                     [&](Expr k) { return staged_[row * padded_depth_ + k]; });
    });
    return [this](Expr row, Expr, const Exprs& k) { return staged_[row * padded_depth_ + k[0]]; };
  }

  void finish(Expr group, Expr row, Expr panel, const std::function<Expr(Expr)>& sum) {
    const auto finish_column = [&](Expr offset) {
      const Expr column = panel * tile_.columns() + offset;
      code_.branch(column < columns_, [&] {
        emit_epilogue(lowering_, stage_, operands_.point(row, group * columns_ + column), sum(offset));
      });
    };
    if (!unrolls_epilogue()) return code_.loop("c", tile_.columns(), finish_column);
    for (int64_t offset = 0; offset < tile_.columns(); ++offset) finish_column(offset);
  }

  Lowering& lowering_;
  const Stage& stage_;
  Operands operands_;
  StridedConstant weights_;
  Code& code_ = lowering_.code;
  const MicroKernel& kernel_ = scalar_kernel(lowering_.target, stage_.root());
  DType left_type_ = lowering_.graph[stage_.root().inputs[0]].type.dtype;
  int64_t columns_ = weights_.sizes.back();
  int64_t depth_ = estimate(element_count(operands_.right.depth));
  int64_t steps_ = ceil_div(depth_, kernel_.depth());
  int64_t padded_depth_ = steps_ * kernel_.depth();
  bool is_in_place_ = operands_.in_memory && padded_depth_ == depth_;
  Tile tile_ = choose_scalar_tile(lowering_.target, kernel_, estimate(operands_.rows), most_rows(), columns_);
  Buffer staged_;
};

bool emit_by_constant(Lowering& lowering, const Stage& stage, const Operands& operands) {
  const std::optional<StridedConstant> weights = constant_of(lowering, operands.right);
  if (!weights || std::ranges::count(weights->sizes, 0) > 0) return false;
  ScalarProduct(lowering, stage, operands, *weights).emit();
  return true;
}

}  // namespace

bool emit_scalar_product(Lowering& lowering, const Stage& stage) {
  if (stage.root().is<primitive::Conv>() && !is_pointwise(lowering.graph, stage.root()))
    return emit_by_constant(lowering, stage, windows_of(lowering, stage));
  const Matrices matrices(lowering.graph, stage, true);
  return matrices.count == 1 && emit_by_constant(lowering, stage, operands_of(lowering, matrices));
}

}  // namespace ingot
