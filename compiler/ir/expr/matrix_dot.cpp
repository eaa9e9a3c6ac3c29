#include "compiler/ir/expr/matrix_dot.hpp"

#include <array>

namespace ingot {
namespace {

constexpr int line_bytes = 8;
constexpr int bytes_per_sum = 4;

/// For each sum, the bytes from `first` on of the one of the two `lines` that it takes.
Expr bytes_for_sums(Expr lines, const std::array<int, 4>& taken, int first) {
  Exprs numbers;
  for (const int line : taken) {
    for (int byte = 0; byte < bytes_per_sum; ++byte) numbers.emplace_back(line * line_bytes + first + byte);
  }
  return pick(lines, lines, numbers);
}

}  // namespace

Expr matrix_dot(const MatrixDot& operands) {
  Expr sums = operands.sums;
  for (int first = 0; first < line_bytes; first += bytes_per_sum) {
    sums = dot(bytes_for_sums(operands.rows, {0, 0, 1, 1}, first),
               bytes_for_sums(operands.columns, {0, 1, 0, 1}, first), sums);
  }
  return sums;
}

std::optional<MatrixDot> as_matrix_dot(Expr expr) {
  const auto is_lines = [](Expr factors) {
    return factors.is(Op::pick) && size_of(factors.dtype()) == 1 && factors[0]->lanes == 2 * line_bytes;
  };
  if (!expr.is(Op::dot) || expr.dtype() != DType::int32 || expr->lanes != 4 || !expr[2].is(Op::dot) ||
      !is_lines(expr[0]) || !is_lines(expr[1]))
    return std::nullopt;
  const MatrixDot operands{expr[0][0], expr[1][0], expr[2][2]};
  return matrix_dot(operands) == expr ? std::optional(operands) : std::nullopt;
}

}  // namespace ingot
