#include "compiler/frontends/onnx/operators/blocked_weights.hpp"

#include <algorithm>

#include "compiler/frontends/onnx/operators/layer.hpp"
#include "compiler/ops/core/elementwise.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/linear.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/ops/quantized/packed_matrix.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

constexpr int64_t int8_accuracy_level = 4;

int bits_attr(const OnnxNode& node) {
  const int64_t bits = node.attr("bits", 4);
  if (bits != 2 && bits != 4 && bits != 8) refuse("bits is {}, but must be 2, 4 or 8", bits);
  return static_cast<int>(bits);
}

/// A tensor of `shape`, quantized in blocks along `axis`. Codes and zero points of type uint8 are packed
/// along their last axis, from each byte's lowest bits up.
struct Blocks {
  Shape shape;
  int64_t axis = 0;
  int64_t block_size = 1;
  int bits = 4;
  Value codes;
  Value scales;
  Value zeros;  ///< may be undefined

  [[nodiscard]] int usual_zero() const { return codes.dtype() == DType::uint8 ? 1 << (bits - 1) : 0; }

  [[nodiscard]] bool is_constant() const {
    return codes.constant() != nullptr && codes.constant()->size() > 0 && scales.constant() != nullptr &&
           (!zeros.defined() || zeros.constant() != nullptr) && scales.dtype() != DType::float64;
  }

  [[nodiscard]] QuantizedTensor tensor() const {
    const auto entries = [&](Value x, Expr count) {
      return x.dtype() == DType::uint8 ? spread_codes(*x.constant(), bits, *count.as_integer())
                                       : *x.constant();
    };
    Tensor usual(DType::float32, {});
    usual.set_real(0, usual_zero());
    return {entries(codes, shape.back()),
            {axis},
            block_size,
            *scales.constant(),
            zeros.defined() ? entries(zeros, scales.dim(-1)) : usual};
  }

  /// The element at `at`, which lies in `block`.
  [[nodiscard]] Expr element(const Exprs& at, Expr block) const {
    const DType real = is_half(scales.dtype()) ? DType::float32 : scales.dtype();
    const auto entry = [&](Value x, Exprs i) {
      if (x.dtype() != DType::uint8) return cast(real, x(i));
      const Expr shift = cast(DType::int32, i.back() % (8 / bits) * bits);
      i.back() = i.back() / (8 / bits);
      return cast(real, cast(DType::int32, x(i)) >> shift & ((1 << bits) - 1));
    };
    Exprs parameter = at;
    parameter[axis] = block;
    return (entry(codes, at) - (zeros.defined() ? entry(zeros, parameter) : usual_zero())) *
           cast(real, scales(parameter));
  }
};

/// An input of `shape`, which may also come flat, as a matrix with the same first axis.
Value matrix_input(const OnnxNode& node, size_t position, const Shape& shape, const std::string& what) {
  const Value x = node.input(position);
  const Shape matrix{shape[0], element_count(part_of(shape, 1))};
  require_shape(x, x.rank() == 1 ? Shape{element_count(shape)} : x.rank() == 2 ? matrix : shape, what);
  return reshape(x, matrix);
}

/// MatMulNBits' weights, as [columns, depth].
Blocks blocks_of(const OnnxNode& node) {
  const Expr depth = count_attr(node, "K");
  const Expr columns = count_attr(node, "N");
  const int64_t block_size = count_attr(node, "block_size");
  const int bits = bits_attr(node);
  if (block_size % 8 != 0) refuse("block_size is {}, but must be a multiple of 8", block_size);
  if (node.attr("weight_prepacked", 0) != 0) refuse("weights that are packed for a GPU are not supported");
  const Expr blocks = ceil_div(depth, block_size);
  expect_type(node.input(1), DType::uint8, "B");
  Blocks weights{{columns, depth}, 1, block_size, bits};
  weights.codes = matrix_input(node, 1, {columns, blocks, block_size / 8 * bits}, "B");
  weights.scales = matrix_input(node, 2, {columns, blocks}, "the scales");
  expect_type(weights.scales, float_input(node, 0).dtype(), "the scales");
  if (node.has_input(3)) {
    const bool is_packed = node.input(3).dtype() == DType::uint8;
    if (!is_packed) expect_type(node.input(3), weights.scales.dtype(), "zero points that are not packed");
    weights.zeros =
        matrix_input(node, 3, {columns, is_packed ? ceil_div(blocks * bits, 8) : blocks}, "the zero points");
  }
  return weights;
}

/// Of each line of `matrix`, the elements at `positions`.
Tensor picked(const Tensor& matrix, const std::vector<int64_t>& positions) {
  if (matrix.shape().empty()) return matrix;
  Tensor result(matrix.dtype(), {matrix.shape()[0], std::ssize(positions)});
  with_storage_type(matrix.dtype(), [&]<class Element>(Element) {
    auto out = result.elements<Element>().begin();
    for (int64_t line = 0; line < matrix.shape()[0]; ++line) {
      const auto from = matrix.elements<Element>().subspan(line * matrix.shape()[1]);
      for (const int64_t position : positions) *out++ = from[position];
    }
  });
  return result;
}

/// Reorders the depth of both factors so that the steps of each group fill whole blocks, in a row. A block
/// that is left short gets zeros from `a`.
void sort_by_group(Value& a, QuantizedTensor& weights, const Tensor& groups) {
  std::vector<std::vector<int64_t>> members(weights.scales.shape()[1]);
  for (int64_t k = 0; k < weights.codes.shape()[1]; ++k) {
    const int64_t group = groups.integer_at(k);
    if (group < 0 || group >= std::ssize(members)) {
      refuse("g_idx holds {}, but there are {} blocks", group, members.size());
    }
    members[group].push_back(k);
  }
  std::vector<int64_t> steps;  // -1 for none
  std::vector<int64_t> blocks;
  for (int64_t group = 0; group < std::ssize(members); ++group) {
    steps.resize(round_up(std::ssize(steps), weights.block), -1);
    steps.insert(steps.end(), members[group].begin(), members[group].end());
    blocks.resize(ceil_div(std::ssize(steps), weights.block), group);
  }
  if (steps != first_integers(steps.size())) {
    Tensor order(DType::int64, {std::ssize(steps)});
    std::ranges::copy(steps, order.elements<int64_t>().begin());
    const Value source = a.builder().constant(order);
    a = compute(a.builder(), concatenated(part_of(a.shape(), 0, a.rank() - 1), source.shape()), [&](Exprs i) {
      i.back() = cast(DType::index, source(i.back()));
      return when(i.back() >= 0, a(i), 0);
    });
  }
  std::ranges::replace(steps, -1, 0);
  weights.codes = picked(weights.codes, steps);
  weights.scales = picked(weights.scales, blocks);
  weights.zeros = picked(weights.zeros, blocks);
}

/// For weights that are known only at run time.
Value dequantized(const Blocks& weights, Value groups) {
  return compute(weights.codes.builder(), {weights.shape[1], weights.shape[0]}, [&](const Exprs& i) {
    if (!groups.defined()) return weights.element({i[1], i[0]}, i[0] / weights.block_size);
    const Expr group = cast(DType::index, groups(i[0]));
    const Expr is_valid = group >= 0 && group < weights.scales.dim(1);
    return check(is_valid, when(is_valid, weights.element({i[1], i[0]}, group), 0), "g_idx is out of range");
  });
}

Value product(const OnnxNode& node, const Blocks& weights) {
  Value a = as_real(node.input(0));
  const Expr depth = node.graph().require_equal(a.dim(-1), weights.shape[1], "the last size of A and K");
  const Value groups = node.has_input(4) ? expect_rank(integer_input(node, 4), 1, "g_idx") : Value();
  if (groups.defined()) {
    node.graph().require(eq(groups.dim(0), depth) || eq(groups.dim(0), round_up(depth, weights.block_size)),
                         "g_idx has {} elements, but K is {}", {groups.dim(0), depth});
  }
  const bool allows_int8 =
      attr_between(node, "accuracy_level", 0, int8_accuracy_level) == int8_accuracy_level;
  if (!weights.is_constant() || (groups.defined() && groups.constant() == nullptr)) {
    return matmul(a, dequantized(weights, groups));
  }
  QuantizedTensor tensor = weights.tensor();
  if (groups.defined()) sort_by_group(a, tensor, *groups.constant());
  return matmul(a, unpack_matrix(node.graph(), tensor, DType::float32, allows_int8));
}

}  // namespace

Value matmul_n_bits(OnnxNode& node) {
  const Blocks weights = blocks_of(node);
  Value y = product(node, weights);
  if (node.has_input(5)) y = y + as_real(require_shape(node.input(5), {weights.shape[0]}, "the bias"));
  return cast(node.input(0).dtype(), y);
}

/// int8 data is a 4-bit tensor that was widened on import.
Value gather_block_quantized(OnnxNode& node) {
  const Value data = node.input(0);
  if (data.dtype() != DType::int8) expect_type(data, DType::uint8, "the data");
  const int bits = bits_attr(node);
  Blocks table{data.shape(), data.axis(node.attr("quantize_axis", 1)), count_attr(node, "block_size", 128),
               data.dtype() == DType::uint8 ? bits : 8, data};
  table.shape.back() = table.shape.back() * (8 / table.bits);
  Shape blocks = table.shape;
  blocks[table.axis] = ceil_div(blocks[table.axis], table.block_size);
  table.scales = require_shape(float_input(node, 2), blocks, "the scales");
  if (node.has_input(3)) {
    expect_type(node.input(3), data.dtype(), "the zero points");
    blocks.back() = ceil_div(blocks.back(), 8 / table.bits);
    table.zeros = require_shape(node.input(3), blocks, "the zero points");
  }
  const DType dtype = table.scales.dtype();
  const int64_t axis = data.axis(node.attr("gather_axis", 0));
  if (table.is_constant()) return gather(unpack(node.graph(), table.tensor(), dtype), node.input(1), axis);

  // Only the rows that are asked for are dequantized.
  const Value all_rows =
      compute(node.graph(), {table.shape[axis]}, [](const Exprs& i) { return cast(DType::int64, i[0]); });
  const Value rows = gather(all_rows, node.input(1), 0);
  node.graph().require(table.shape[axis] > 0, "the table is empty");
  const auto with_axis = [&](const Exprs& around, size_t replaced, const Exprs& middle) {
    return concatenated(concatenated(part_of(around, 0, axis), middle), part_of(around, axis + replaced));
  };
  return compute(node.graph(), with_axis(table.shape, 1, rows.shape()), [&](const Exprs& i) {
    const Exprs at =
        with_axis(i, rows.rank(), {cast(DType::index, rows(part_of(i, axis, axis + rows.rank())))});
    return cast(dtype, table.element(at, at[table.axis] / table.block_size));
  });
}

}  // namespace ingot
