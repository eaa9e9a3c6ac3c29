#include "compiler/ops/core/signal.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "compiler/ops/core/basics.hpp"

namespace ingot {
namespace {

enum class Direction : uint8_t { forward, inverse };

/// `signals` is [..., samples, 1 or 2], and is cut or padded with zeros to `length` samples. The result is
/// the first `bins` of each transform, as [..., bins, 2]. Neither direction divides by the length.
Value fourier_transform(Value signals, Expr length, Expr bins, Direction direction);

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

Value fourier_transform(Value signals, Expr length, Expr bins, Direction direction) {
  if (const int64_t known = length.as_integer().value_or(0); known > longest_direct) {
    constexpr double most_rows = 1 << 16;  // keeps the search short for any length
    for (auto rows = static_cast<int64_t>(std::min(std::sqrt(known), most_rows)); rows > 1; --rows) {
      if (known % rows == 0) return split_transform(signals, rows, known / rows, bins, direction);
    }
  }
  return direct_transform(signals, length, bins, direction);
}

/// The real signals of `length` whose spectra begin with `half`, which is [..., bins, 2], times `length`.
Value real_inverse(Value half, Expr length) {
  const Expr bins = min(half.dim(-2), length / 2 + 1);
  const Shape shape = concatenated(part_of(half.shape(), 0, half.rank() - 2), {length, 2});
  const Value spectra = compute(half.builder(), shape, [&](Exprs i) {
    Expr& bin = i.end()[-2];
    const Expr is_conjugate = 2 * bin > length && eq(i.back(), 1);
    bin = min(bin, length - bin);
    return when(bin < bins, select(is_conjugate, -half(i), half(i)), 0);
  });
  return slice(fourier_transform(spectra, length, length, Direction::inverse), -1, 0, 1);
}

}  // namespace

/// The axis may be known only at run time, so the signal is seen as [before, axis, after, parts].
Value dft(Value x, const Dft& how) {
  Builder& graph = x.builder();
  const Expr axis = select(how.axis < 0, how.axis + x.rank(), how.axis);
  graph.require(axis >= 0 && axis < x.rank() - 1, "axis {} is not a signal's axis in a tensor of rank {}",
                {how.axis, x.rank()});
  const Shape view = collapsed_around(part_of(x.shape(), 0, x.rank() - 1), axis);
  const Value signals = swap_axes(reshape(x, concatenated(view, {x.dim(-1)})), 1, 2);
  if (how.is_onesided) {
    graph.require_equal(x.dim(-1), how.is_inverse ? 2 : 1,
                        "the parts of the signal and of a one-sided transform's input");
  }
  const bool gives_reals = how.is_inverse && how.is_onesided;
  const Expr length =
      how.length.defined() ? how.length : graph.dimension(gives_reals ? 2 * (view[1] - 1) : view[1]);
  const Value y = gives_reals ? real_inverse(signals, length)
                              : fourier_transform(signals, length, how.is_onesided ? length / 2 + 1 : length,
                                                  how.is_inverse ? Direction::inverse : Direction::forward);
  Shape shape = x.shape();
  for (int64_t i = 0; i < x.rank() - 1; ++i) shape[i] = select(eq(i, axis), y.dim(2), shape[i]);
  shape.back() = y.dim(3);
  return reshape(swap_axes(how.is_inverse ? y / length : y, 1, 2), shape);
}

Value stft(Value x, Expr step, Expr length, Value window, bool is_onesided) {
  Builder& graph = x.builder();
  graph.require(length <= x.dim(1), "a frame of {} is longer than the signal of {}", {length, x.dim(1)});
  const Shape shape{x.dim(0), (x.dim(1) - length) / step + 1, length, x.dim(2)};
  Value frames = compute(graph, shape, [&](const Exprs& i) { return x(i[0], i[1] * step + i[2], i[3]); });
  if (window.defined()) frames = frames * unsqueeze(window, {1});
  return fourier_transform(frames, length, is_onesided ? length / 2 + 1 : length, Direction::forward);
}

Value cosine_window(Builder& graph, DType dtype, Expr size, Expr period, double a, double b, double c) {
  return compute(graph, {size}, [&](const Exprs& i) {
    const Expr angle = 2 * std::numbers::pi * cast(DType::float64, i[0]) / cast(DType::float64, period);
    return cast(dtype, a - b * make(Op::cos, {angle}) + c * make(Op::cos, {2 * angle}));
  });
}

/// Band k is a triangle over the bins from edge k to edge k + 2.
Value mel_weights(DType dtype, Expr bands, Expr dft_length, Expr sample_rate, Value low, Value high) {
  const auto real = [](Expr value) { return cast(DType::float64, value); };
  // The mel scale's constant factor cancels out.
  constexpr double knee_hertz = 700;
  const auto pitch = [&](Value hertz) { return log(1 + real(hertz()) / knee_hertz); };
  const Expr step = (pitch(high) - pitch(low)) / real(bands + 2);
  const Value edges = compute(low.builder(), {bands + 2}, [&](const Exprs& i) {
    const Expr hertz = knee_hertz * (exp(pitch(low) + real(i[0]) * step) - 1);
    return cast(DType::int32, floor(real(dft_length + 1) * hertz / real(sample_rate)));
  });
  const auto distance = [&](Expr a, Expr b) {
    return abs(cast(dtype == DType::float64 ? dtype : DType::float32, a - b));
  };
  return compute(low.builder(), {dft_length / 2 + 1, bands}, [&](const Exprs& i) {
    const Expr bin = cast(DType::int32, i[0]);
    const Expr peak = edges(i[1] + 1);
    const Expr foot = select(bin < peak, edges(i[1]), edges(i[1] + 2));
    const Expr is_on_slope = eq(bin < peak, foot < bin);
    const Expr height = select(is_on_slope, distance(bin, foot) / distance(peak, foot), 0);
    return cast(dtype, select(eq(bin, peak), 1, height));
  });
}

}  // namespace ingot
