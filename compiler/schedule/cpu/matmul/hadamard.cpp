// A product with a Hadamard matrix of size n takes log2(n) additions for each result, in place of n
// multiplications. Each stage replaces two elements by their sum and their difference.
#include "compiler/ops/quantized/hadamard.hpp"

#include <bit>
#include <vector>

#include "compiler/ir/loop/shuffles.hpp"
#include "compiler/schedule/cpu/matmul/matrix_product.hpp"
#include "compiler/schedule/cpu/small_units.hpp"
#include "compiler/schedule/cpu/templates.hpp"

namespace ingot {
namespace {

bool is_hadamard(const StridedConstant& matrix) {
  const std::vector<int64_t> rows = matrix.offsets(1, 2);
  const std::vector<int64_t> columns = matrix.offsets(2, 3);
  for (int64_t row = 0; row < std::ssize(rows); ++row) {
    for (int64_t column = 0; column < std::ssize(columns); ++column) {
      if (matrix.tensor.real_at(matrix.start + rows[row] + columns[column]) != hadamard_entry(row, column))
        return false;
    }
  }
  return true;
}

/// The stage that pairs lanes `half` apart.
Expr within_vector(Expr vector, int lanes, int64_t half) {
  std::vector<int64_t> partners;
  std::vector<int64_t> signs;  // lanes of +1 and then of -1
  for (int64_t lane = 0; lane < lanes; ++lane) {
    partners.push_back(lane ^ half);
    signs.push_back((lane & half) == 0 ? 0 : lanes);
  }
  const auto all = [&](double sign) { return splat(cast(DType::float32, sign), lanes); };
  return fma(vector, picked({all(1), all(-1)}, signs), picked({vector}, partners));
}

void transform(Code& code, const Buffer& block, int64_t size, int lanes) {
  Exprs vectors;
  for (int64_t first = 0; first < size; first += lanes) {
    const Expr vector = vectors.emplace_back(code.let("part", block[ramp(first, 1, lanes)]));
    for (int64_t half = 1; half < lanes; half *= 2) code.assign(vector, within_vector(vector, lanes, half));
  }
  for (size_t half = 1; half < vectors.size(); half *= 2) {
    for (size_t i = 0; i < vectors.size(); ++i) {
      if ((i & half) != 0) continue;
      const Expr first = vectors[i];
      vectors[i] = code.let("sum", first + vectors[i + half]);
      vectors[i + half] = code.let("difference", first - vectors[i + half]);
    }
  }
  for (size_t i = 0; i < vectors.size(); ++i) code.store(block[ramp(i * lanes, 1, lanes)], vectors[i]);
}

}  // namespace

bool emit_hadamard(Lowering& lowering, const Stage& stage) {
  const Matrices matrices(lowering.graph, stage, true);
  const int lanes = lowering.target.lanes;
  const int64_t size = matrices.depth.as_integer().value_or(0);
  if (matrices.dtype() != DType::float32 || matrices.count != 1 || matrices.columns != size || size < lanes ||
      size > largest_hadamard_size || !std::has_single_bit(static_cast<uint64_t>(size))) {
    return false;
  }
  const auto matrix = constant_of(lowering, right_operand(matrices, 0));
  if (!matrix || !is_hadamard(*matrix)) return false;

  constexpr int64_t cycles_per_vector = 8;
  Code& code = lowering.code;
  const Buffer block = code.buffer("block", DType::float32, size, Scope::local);
  visit_in_tasks(code, {matrices.rows}, cycles_per_vector * size / lanes, [&](const Exprs& row) {
    code.vector_loop("k", size, lanes, [&](Expr k) {
      code.store(block[k], lowering.read(matrices.factor(0, matrices.point(0, row[0], 0), k)));
    });
    transform(code, block, size, lanes);
    code.vector_loop("column", size, lanes, [&](Expr column) {
      emit_epilogue(lowering, stage, matrices.point(0, row[0], column), block[column]);
    });
  });
  return true;
}

}  // namespace ingot
