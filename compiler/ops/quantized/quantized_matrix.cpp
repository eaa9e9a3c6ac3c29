#include "compiler/ops/quantized/quantized_matrix.hpp"

#include <algorithm>
#include <utility>

#include "compiler/ops/core/movement.hpp"
#include "compiler/ops/quantized/narrow_floats.hpp"
#include "compiler/support/parallel.hpp"

namespace ingot {
namespace {

/// While it is being made, the scales and zero points are float32 and spelled out.
struct Strips {
  primitive::QuantizedMatrix format;
  int64_t depth = 0;
  int64_t columns = 0;
  Tensor codes;
  Tensor scales;
  Tensor zeros;
  std::optional<Tensor> levels = std::nullopt;
};

Strips blank_matrix(primitive::QuantizedMatrix format, int64_t depth, int64_t columns) {
  const int64_t strips = round_up(columns, strip_padding) / strip_columns;
  const int64_t words = round_up(depth, strip_padding) / codes_per_word(format.bits);
  const std::vector<int64_t> blocks{strips, ceil_div(depth, format.block), strip_columns};
  return {format,
          depth,
          columns,
          Tensor(DType::uint32, {strips, words, strip_columns}),
          Tensor(DType::float32, blocks),
          Tensor(DType::float32, blocks)};
}

template <class Element>
Element& entry(const Tensor& strips, int64_t line, int64_t column) {
  const int64_t first_line = column / strip_columns * strips.shape()[1];
  return reinterpret_cast<Element*>(
      strips.bytes().data())[(first_line + line) * strip_columns + column % strip_columns];
}

Tensor narrowest(const Tensor& reals) {
  for (const DType dtype : {DType::uint8, DType::float16, DType::bfloat16}) {
    if (auto narrow = held_exactly(dtype, reals)) return *narrow;
  }
  return reals;
}

Tensor compact_zeros(const Strips& matrix) {
  Tensor common(DType::float32, {});
  const float first = common.elements<float>()[0] = entry<float>(matrix.zeros, 0, 0);
  for (int64_t block = 0; block < matrix.zeros.shape()[1]; ++block) {
    for (int64_t column = 0; column < matrix.columns; ++column) {
      if (entry<float>(matrix.zeros, block, column) != first) return narrowest(matrix.zeros);
    }
  }
  return common;
}

Value define(Builder& graph, const Strips& matrix, DType dtype) {
  const Value codes = graph.constant(matrix.codes);
  const Value scales = graph.constant(narrowest(matrix.scales));
  const Value zeros = graph.constant(compact_zeros(matrix));
  const Value levels = matrix.levels ? graph.constant(*matrix.levels) : Value();
  const int bits = matrix.format.bits;
  return graph.define(
      matrix.format, {codes, scales, zeros}, {matrix.depth, matrix.columns}, [&](const Exprs& i) {
        const auto at = [&](Value strips, Expr line) {
          return strips(i[1] / strip_columns, line, i[1] % strip_columns);
        };
        const Expr word = at(codes, i[0] / codes_per_word(bits));
        const Expr code = word >> cast(DType::uint32, code_shift(bits, i[0])) & ((1 << bits) - 1);
        const Expr block = i[0] / matrix.format.block;
        const Expr zero = zeros.rank() == 0 ? *graph.known_element(zeros.id(), 0) : at(zeros, block);
        const Expr level = levels.defined() ? levels(cast(DType::index, code))
                                            : cast(DType::float32, cast(DType::int32, code));
        return cast(dtype, (level - cast(DType::float32, zero)) * cast(DType::float32, at(scales, block)));
      });
}

struct CodeRange {
  int bits = 8;
  int lowest = 0;
};

template <class Code>
CodeRange range_of(std::span<Code> codes) {
  Code low = 0;
  Code high = 0;
  for (const Code code : codes) {
    low = std::min(low, code);
    high = std::max(high, code);
  }
  for (int bits = 2;; bits *= 2) {
    const int lowest = low < 0 ? -(1 << (bits - 1)) : 0;
    if (low >= lowest && high < lowest + (1 << bits)) return {bits, lowest};
  }
}

/// Spells a scale or zero point out for each block of each column.
void store_parameter(const QuantizedTensor& tensor, const Tensor& given, float offset, int64_t columns,
                     const Tensor& strips) {
  const bool has_blocks = given.size() > columns;
  const MatrixView view =
      has_blocks ? MatrixView(given.shape(), tensor.depth_axes) : MatrixView({given.size()}, {});
  const Tensor reals = rounded_to(DType::float32, given);
  const auto values = reals.elements<float>();
  for (int64_t column = 0; column < columns; ++column) {
    for (int64_t block = 0; block < strips.shape()[1]; ++block) {
      const int64_t position = view.position(has_blocks ? block : 0, given.size() == 1 ? 0 : column);
      entry<float>(strips, block, column) = values[position] - offset;
    }
  }
}

void store_codes(const Tensor& codes, const MatrixView& view, int lowest, const Strips& matrix) {
  const uint8_t* bytes = codes.elements<uint8_t>().data();
  const int bits = matrix.format.bits;
  const int64_t per_word = codes_per_word(bits);
  std::vector<int> shifts(per_word);
  for (int k = 0; k < per_word; ++k) shifts[k] = code_shift(bits, k);
  parallel_for(ceil_div(view.columns(), strip_columns), [&](size_t strip) {
    const int64_t first = static_cast<int64_t>(strip) * strip_columns;
    const int64_t width = std::min(strip_columns, view.columns() - first);
    for (int64_t k = 0; k < view.depth(); ++k) {
      auto* line = &entry<uint32_t>(matrix.codes, k / per_word, first);
      const int shift = shifts[k % per_word];
      for (int64_t column = 0; column < width; ++column) {
        line[column] |= uint32_t{static_cast<uint8_t>(bytes[view.position(k, first + column)] - lowest)}
                        << shift;
      }
    }
  });
}

template <class Element>
void copy_columns(const Tensor& from, int64_t count, const Tensor& to, int64_t first) {
  for (int64_t column = 0; column < count; ++column) {
    for (int64_t line = 0; line < to.shape()[1]; ++line) {
      entry<Element>(to, line, first + column) =
          from.size() == 1 ? from.elements<Element>()[0] : entry<Element>(from, line, column);
    }
  }
}

}  // namespace

MatrixView::MatrixView(std::vector<int64_t> shape, const std::vector<int64_t>& depth_axes)
    : shape_(std::move(shape)), order_(first_integers(shape_.size())), steps_{0}, columns_{0} {
  const auto is_depth = [&](int64_t axis) { return std::ranges::count(depth_axes, axis) > 0; };
  int64_t stride = checked_element_count(shape_);
  for (const int64_t axis : order_) {
    stride /= shape_[axis];
    std::vector<int64_t>& offsets = is_depth(axis) ? steps_ : columns_;
    for (const int64_t offset : std::exchange(offsets, {})) {
      for (int64_t i = 0; i < shape_[axis]; ++i) offsets.push_back(offset + i * stride);
    }
  }
  std::ranges::sort(order_, {}, [&](int64_t axis) { return std::pair(!is_depth(axis), axis); });
}

Value MatrixView::restore(Value matrix) const {
  return transpose(reshape(matrix, permuted(shape_of(shape_), order_)), inverse_of(order_));
}

Value quantized_matrix(Builder& graph, const QuantizedTensor& tensor, DType dtype, bool allows_int8) {
  const MatrixView view(tensor.codes.shape(), tensor.depth_axes);
  const auto [bits, lowest] = tensor.codes.dtype() == DType::int8
                                  ? range_of(tensor.codes.elements<int8_t>())
                                  : range_of(tensor.codes.elements<uint8_t>());
  const bool has_blocks = tensor.block > 0 && tensor.block < view.depth();
  const int64_t block = has_blocks ? tensor.block : round_up(view.depth(), strip_padding);
  Strips matrix = blank_matrix({bits, block, allows_int8}, view.depth(), view.columns());
  matrix.levels = tensor.levels;
  store_codes(tensor.codes, view, lowest, matrix);
  store_parameter(tensor, tensor.scales, 0, matrix.columns, matrix.scales);
  store_parameter(tensor, tensor.zeros, static_cast<float>(lowest), matrix.columns, matrix.zeros);
  return define(graph, matrix, dtype);
}

Value quantized_weights(Builder& graph, const QuantizedTensor& tensor, DType dtype) {
  return MatrixView(tensor.codes.shape(), tensor.depth_axes).restore(quantized_matrix(graph, tensor, dtype));
}

std::optional<ValueId> levels_of(const Node& matrix) {
  return matrix.inputs.size() > 3 ? std::optional(matrix.inputs[3]) : std::nullopt;
}

bool is_worth_narrow_codes(const std::vector<int64_t>& shape, const std::vector<int64_t>& depth_axes) {
  int64_t depth = 1;
  for (const int64_t axis : depth_axes) depth *= shape[axis];
  return depth >= strip_padding && checked_element_count(shape) / depth >= strip_columns / 2;
}

bool have_one_format(const Graph& graph, const Node& a, const Node& b) {
  const auto format = [&](const Node& node) {
    const auto [bits, block, allows_int8] = *node.as<primitive::QuantizedMatrix>();
    std::vector<float> levels;
    if (const auto table = levels_of(node)) {
      const auto elements = graph[*table].constant->elements<float>();
      levels.assign(elements.begin(), elements.end());
    }
    return std::tuple(bits, block, allows_int8, levels, graph.shape(node.output())[0],
                      node.definition.dtype());
  };
  return format(a) == format(b);
}

Value join_columns(Builder& graph, std::span<const Node> parts) {
  const Graph& values = graph.graph();
  const auto size = [&](const Node& node, size_t axis) {
    return *values.shape(node.output())[axis].as_integer();
  };
  int64_t columns = 0;
  for (const Node& part : parts) columns += size(part, 1);
  Strips whole = blank_matrix(*parts[0].as<primitive::QuantizedMatrix>(), size(parts[0], 0), columns);
  if (const auto levels = levels_of(parts[0])) whole.levels = values[*levels].constant;
  for (int64_t first = 0; const Node& part : parts) {
    const auto reals = [&](size_t input) {
      return rounded_to(DType::float32, *values[part.inputs[input]].constant);
    };
    copy_columns<uint32_t>(*values[part.inputs[0]].constant, size(part, 1), whole.codes, first);
    copy_columns<float>(reals(1), size(part, 1), whole.scales, first);
    copy_columns<float>(reals(2), size(part, 1), whole.zeros, first);
    first += size(part, 1);
  }
  return define(graph, whole, parts[0].definition.dtype());
}

Tensor spread_codes(const Tensor& bytes, int bits, int64_t count) {
  std::vector<int64_t> shape = bytes.shape();
  const int64_t line_bytes = std::exchange(shape.back(), count);
  Tensor codes(DType::uint8, shape);
  const auto mask = static_cast<uint8_t>((1 << bits) - 1);
  for (int64_t line = 0; line * count < codes.size(); ++line) {
    const auto from = bytes.elements<uint8_t>().subspan(line * line_bytes);
    const auto to = codes.elements<uint8_t>().subspan(line * count, count);
    for (size_t i = 0; i < to.size(); ++i) to[i] = from[i * bits / 8] >> (i * bits % 8) & mask;
  }
  return codes;
}

}  // namespace ingot
