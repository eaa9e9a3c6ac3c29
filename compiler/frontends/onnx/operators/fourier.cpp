#include "compiler/frontends/onnx/operators/fourier.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "compiler/frontends/onnx/operators/interpolation.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/linear.hpp"
#include "compiler/ops/core/movement.hpp"

namespace ingot {
namespace {

/// A longer transform is split in two, which keeps its matrices small enough to fold.
constexpr int64_t longest_direct = 128;

Shape leading_shape(Value signals) { return part_of(signals.shape(), 0, signals.rank() - 2); }

/// The `length` complex roots of 1, as [length, 2].
Value roots_of_unity(Builder& graph, DType dtype, Expr length, Direction direction) {
  const double turn = (direction == Direction::forward ? -2 : 2) * std::numbers::pi;
  return compute(graph, {length, 2}, [&](const Exprs& i) {
    const Expr angle = turn * cast(DType::float64, i[0]) / cast(DType::float64, length);
    return cast(dtype, select(eq(i[1], 0), make(Op::cos, {angle}), make(Op::sin, {angle})));
  });
}

/// How much part `from` of a complex number adds to part `to` of its product with root number `power`.
Expr rotation(Value roots, Expr power, Expr from, Expr to) {
  const Expr entry = roots(power % roots.dim(0), (from + to) % 2);
  return select(from > to, -entry, entry);
}

Value direct_transform(Value signals, Expr length, Expr bins, Direction direction) {
  Builder& graph = signals.builder();
  const Expr samples = min(signals.dim(-2), length);
  const Expr parts = signals.dim(-1);
  const Value roots = roots_of_unity(graph, signals.dtype(), length, direction);
  const Value matrix = compute(graph, {samples * parts, bins * 2}, [&](const Exprs& i) {
    return rotation(roots, i[0] / parts * (i[1] / 2), i[0] % parts, i[1] % 2);
  });
  const Shape leading = leading_shape(signals);
  const Value rows = reshape(slice(signals, -2, 0, samples), {element_count(leading), samples * parts});
  return reshape(matmul(rows, matrix), concatenated(leading, {bins, 2}));
}

/// One step of Cooley and Tukey's: the signal is laid out in rows, and transformed down the columns, then
/// along them.
Value split_transform(Value signals, int64_t rows, int64_t columns, Expr bins, Direction direction) {
  Builder& graph = signals.builder();
  const Shape leading = leading_shape(signals);
  const Value flat = reshape(signals, {element_count(leading), signals.dim(-2), signals.dim(-1)});
  const Value by_column = compute(graph, {flat.dim(0), columns, rows, flat.dim(2)}, [&](const Exprs& i) {
    return element_or_zero(flat, {i[0], i[2] * columns + i[1], i[3]});
  });
  const Value first = fourier_transform(by_column, rows, rows, direction);
  const Value roots = roots_of_unity(graph, signals.dtype(), rows * columns, direction);
  const Value by_row = compute(graph, {flat.dim(0), rows, columns, 2}, [&](const Exprs& i) {
    const auto term = [&](int part) {
      return first(i[0], i[2], i[1], part) * rotation(roots, i[1] * i[2], part, i[3]);
    };
    return term(0) + term(1);
  });
  const Value second = fourier_transform(by_row, columns, ceil_div(bins, rows), direction);
  const Value spectra = compute(graph, {flat.dim(0), bins, 2},
                                [&](const Exprs& i) { return second(i[0], i[1] % rows, i[1] / rows, i[2]); });
  return reshape(spectra, concatenated(leading, {bins, 2}));
}

}  // namespace

Value fourier_transform(Value signals, Expr length, Expr bins, Direction direction) {
  if (const int64_t known = length.as_integer().value_or(0); known > longest_direct) {
    constexpr double most_rows = 1 << 16;  // keeps the search short for any length
    for (auto rows = static_cast<int64_t>(std::min(std::sqrt(known), most_rows)); rows > 1; --rows) {
      if (known % rows == 0) return split_transform(signals, rows, known / rows, bins, direction);
    }
  }
  return direct_transform(signals, length, bins, direction);
}

}  // namespace ingot
