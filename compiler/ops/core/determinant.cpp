// Gaussian elimination with partial pivoting, in float64.
#include "compiler/ops/core/determinant.hpp"

#include <cstdint>

#include "compiler/ops/core/formula.hpp"

namespace ingot {
namespace {

constexpr int64_t task_cycles = 10000;

/// A square matrix in scratch memory. Its rows are padded to whole vectors.
class Elimination {
 public:
  Elimination(Code& code, Expr n) : code_(code), n_(n) {}

  void fill(const Builder::Definition& element) const {
    code_.loop("row", n_, [&](Expr row) {
      code_.store(vector(row, vectors_ - 1), 0);
      code_.loop("column", n_, [&](Expr column) {
        code_.store(at(row, column), cast(DType::float64, element({row, column})));
      });
    });
  }

  /// Takes the row with the largest entry in column `k` out, and subtracts it from those that are left.
  /// Gives the step's factor of the determinant.
  [[nodiscard]] Expr eliminate_column(Expr k) const {
    const Expr best = pivot_row(k);
    const Expr pivot = code_.let("pivot", at(best, k));
    for_each_vector_from(k, [&](Expr number) {
      const Expr held = code_.let("held", vector(k, number));
      code_.store(vector(k, number), vector(best, number));
      code_.store(vector(best, number), held);
    });
    for_each_row_below(k, [&](Expr row) {
      const Expr ratio = code_.let("ratio", select(eq(pivot, 0), 0, at(row, k) / pivot));
      for_each_vector_from(k + 1, [&](Expr number) {
        code_.store(vector(row, number), vector(row, number) - ratio * vector(k, number));
      });
    });
    return select(eq(best, k), pivot, -pivot);
  }

 private:
  [[nodiscard]] Expr at(Expr row, Expr column) const { return elements_[row * stride_ + column]; }
  [[nodiscard]] Expr vector(Expr row, Expr number) const {
    return elements_[ramp(row * stride_ + number * lanes_, 1, lanes_)];
  }

  void for_each_row_below(Expr k, const Code::LoopBody& body) const {
    code_.loop("row", n_ - k - 1, [&](Expr i) { body(k + 1 + i); });
  }

  /// The first may start at earlier columns, which nothing reads again.
  void for_each_vector_from(Expr column, const Code::LoopBody& body) const {
    const Expr first = column / lanes_;
    code_.loop("vector", vectors_ - first, [&](Expr i) { body(first + i); });
  }

  [[nodiscard]] Expr pivot_row(Expr k) const {
    const Expr best = code_.let("best", k);
    const Expr largest = code_.let("largest", abs(at(k, k)));
    for_each_row_below(k, [&](Expr row) {
      const Expr size = code_.let("size", abs(at(row, k)));
      code_.assign(best, select(size <= largest, best, row));
      code_.assign(largest, select(size <= largest, largest, size));
    });
    return best;
  }

  Code& code_;
  Expr n_;
  int lanes_ = estimate(n_) <= 4 ? 4 : 8;
  Expr vectors_ = ceil_div(n_, lanes_);
  Expr stride_ = (vectors_ / 2 * 2 + 1) * lanes_;  ///< odd, to spread a column over the cache's sets
  Buffer elements_ = code_.buffer("matrix", DType::float64, n_* stride_, Scope::scratch);
};

}  // namespace

Value determinant(Value x) {
  const Expr n = x.builder().require_equal(x.dim(-2), x.dim(-1), "the rows and columns of a square matrix");
  const Shape batch = part_of(x.shape(), 0, x.rank() - 2);
  const Expr count = element_count(batch);
  const Expr per_task = max(task_cycles / (8 * n * (n + 2) + 1), 1);
  return routine(x.builder(), {{x.dtype(), batch}}, [&](Code& code, const Results& out) {
    const Expr first = code.tasks(ceil_div(count, per_task)) * per_task;
    const Elimination elimination(code, n);
    code.loop("matrix", min(per_task, count - first), [&](Expr number) {
      const Exprs matrix = unflatten(code.let_index("matrix", first + number, count), batch);
      elimination.fill([&](const Exprs& i) { return x(concatenated(matrix, i)); });
      const Expr product = code.let("product", 1.0);
      code.loop("k", n, [&](Expr k) { code.assign(product, product * elimination.eliminate_column(k)); });
      code.store(out[0](matrix), cast(x.dtype(), product));
    });
  })[0];
}

}  // namespace ingot
