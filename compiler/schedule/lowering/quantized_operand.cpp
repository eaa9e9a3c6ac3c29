#include "compiler/schedule/lowering/quantized_operand.hpp"

#include <numeric>

#include "compiler/ops/quantized/narrow_codes.hpp"
#include "compiler/ops/quantized/quantized_matrix.hpp"
#include "compiler/schedule/lowering/strided_constant.hpp"

namespace ingot {
namespace {

std::optional<double> only_value(const Tensor& tensor) {
  return tensor.size() == 1 ? std::optional(tensor.real_at(0)) : std::nullopt;
}

}  // namespace

const Node* quantized_operand(const Lowering& lowering, const Matrices& matrices) {
  const Exprs i = axis_counters({matrices.count, matrices.depth, matrices.columns});
  const Access access = behind_widening(lowering, matrices.factor(1, matrices.point(i[0], 0, i[2]), i[1]));
  if (lowering.fusion.is_stored[access.value] || access.indices != Exprs{i[0] * matrices.depth + i[1], i[2]})
    return nullptr;
  const Node* node = lowering.fusion.producers[access.value];
  const auto* format = node->as<primitive::QuantizedMatrix>();
  return format != nullptr && format->block % codes_per_word(format->bits) == 0 &&
                 (matrices.count == 1 || matrices.depth % strip_padding == 0) &&
                 lowering.graph.shape(access.value) ==
                     Shape{matrices.count * matrices.depth, matrices.columns}
             ? node
             : nullptr;
}

QuantizedOperand::QuantizedOperand(Lowering& lowering, const Node& unpack)
    : node(unpack),
      format(*unpack.as<primitive::QuantizedMatrix>()),
      per_word(codes_per_word(format.bits)),
      segment_length(std::gcd(format.block, strip_padding)),
      common_zero(only_value(*lowering.graph[unpack.inputs[zeros]].constant)),
      levels(levels_of(unpack)),
      lowering_(lowering),
      float_format_(levels ? format_with_levels(*lowering.graph[*levels].constant) : std::nullopt) {}

Expr QuantizedOperand::entry(Input input, Expr line, Expr column) const {
  return lowering_.read({node.inputs[input], {column / strip_columns, line, column % strip_columns}});
}

Expr QuantizedOperand::level_of(Expr code) const {
  if (float_format_) return finite_value(*float_format_, code);
  const Expr number = bitcast(DType::int32, code);
  return levels ? lowering_.read({*levels, {cast(DType::index, number)}}) : cast(DType::float32, number);
}

}  // namespace ingot
