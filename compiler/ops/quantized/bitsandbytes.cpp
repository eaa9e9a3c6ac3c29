#include "compiler/ops/quantized/bitsandbytes.hpp"

#include <array>
#include <numeric>

#include "compiler/ops/core/basics.hpp"
#include "compiler/ops/quantized/quantized_matrix.hpp"

namespace ingot {
namespace {

using Levels = std::array<float, 16>;

constexpr Levels fp4_twelfths{0, 0.0625F, 8, 12, 4, 6, 2, 3, -0.0F, -0.0625F, -8, -12, -4, -6, -2, -3};
constexpr Levels nf4_levels{
    -1.0F,      -0.6961928F, -0.52507305F, -0.39491749F, -0.28444138F, -0.18477343F, -0.091050036F, 0.0F,
    0.0795803F, 0.1609302F,  0.2461123F,   0.33791524F,  0.44070983F,  0.562617F,    0.72295684F,   1.0F};

Tensor table_of(Bnb4Levels levels) {
  const Tensor table(DType::float32, {std::ssize(nf4_levels)});
  for (size_t code = 0; code < nf4_levels.size(); ++code) {
    table.elements<float>()[code] = levels == Bnb4Levels::nf4 ? nf4_levels[code] : fp4_twelfths[code] / 12;
  }
  return table;
}

/// Its blocks are cut down until each lies within one row.
QuantizedTensor constant_of(const Bnb4Matrix& matrix) {
  const Tensor codes(DType::uint8, {matrix.columns, matrix.depth});
  const auto bytes = matrix.codes.constant()->elements<uint8_t>();
  for (size_t i = 0; uint8_t& code : codes.elements<uint8_t>()) {
    code = i % 2 == 0 ? bytes[i / 2] >> 4 : bytes[i / 2] & 15;
    ++i;
  }
  const int64_t block = std::gcd(matrix.depth, matrix.block_size);
  const Tensor scales(DType::float32, {matrix.columns, matrix.depth / block});
  for (int64_t i = 0; float& scale : scales.elements<float>()) {
    scale = static_cast<float>(matrix.scales.constant()->real_at(i++ * block / matrix.block_size));
  }
  return {codes, {1}, block, scales, Tensor(DType::float32, {}), table_of(matrix.levels)};
}

}  // namespace

Value dequantized(const Bnb4Matrix& matrix) {
  Builder& graph = matrix.codes.builder();
  const int64_t count = checked_element_count(Ints{matrix.columns, matrix.depth});
  require_shape(expect_type(matrix.codes, DType::uint8, "the codes"), {ceil_div(count, 2)}, "the codes");
  require_shape(matrix.scales, {ceil_div(count, matrix.block_size)}, "the scales");
  if (matrix.codes.constant() != nullptr && matrix.scales.constant() != nullptr) {
    return quantized_matrix(graph, constant_of(matrix), DType::float32);
  }
  const Value levels = graph.constant(table_of(matrix.levels));
  return compute(graph, {matrix.depth, matrix.columns}, [&](const Exprs& i) {
    const Expr position = i[1] * matrix.depth + i[0];
    const Expr shift = cast(DType::int32, 4 - position % 2 * 4);
    const Expr code = cast(DType::int32, matrix.codes(position / 2)) >> shift & 15;
    return levels(cast(DType::index, code)) *
           cast(DType::float32, matrix.scales(position / matrix.block_size));
  });
}

}  // namespace ingot
