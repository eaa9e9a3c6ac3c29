#include "compiler/ops/nn/pooling.hpp"

#include "compiler/ops/core/basics.hpp"

namespace ingot {
namespace {

Exprs reversed(const Exprs& exprs) { return {exprs.rbegin(), exprs.rend()}; }

}  // namespace

Expr taps_before(const WindowAxis& axis, Expr position, Expr limit) {
  return clamp(ceil_div(limit - axis.source(position, 0), axis.dilation), 0, axis.size);
}

Value pool(Op combiner, Value x, const Window& window) {
  const Shape shape = concatenated(part_of(x.shape(), 0, 2), positions_of(window));
  return compute(x.builder(), shape, [&](const Exprs& i) {
    return reduce(combiner, sizes_of(window), [&](const Exprs& tap) {
      return window_element(x, part_of(i, 0, 2), window, part_of(i, 2), tap,
                            identity_of(combiner, x.dtype()));
    });
  });
}

Value average_pool(Value x, const WindowSpec& spec, Divisor divisor) {
  const PaddedWindow padded = slide_window(x.builder(), spatial_shape(x), spec);
  const Window& window = padded.window;
  const bool counts_padding = divisor != Divisor::image;
  const auto is_always_whole = [&](size_t axis) {
    const bool is_padded = window[axis].pad_before != 0 || padded.pads_after[axis] != 0;
    return divisor == Divisor::window || (!spec.rounds_up && (counts_padding || !is_padded));
  };
  Shape varying = positions_of(window);
  for (size_t axis = 0; axis < window.size(); ++axis) {
    if (is_always_whole(axis)) varying[axis] = 1;
  }
  const Value counts = compute(x.builder(), varying, [&](const Exprs& i) {
    Expr count = 1;
    for (size_t axis = 0; axis < window.size(); ++axis) {
      const Expr low = counts_padding ? -window[axis].pad_before : 0;
      const Expr high = x.shape()[axis + 2] + (counts_padding ? padded.pads_after[axis] : 0);
      const Expr taps = taps_before(window[axis], i[axis], high) - taps_before(window[axis], i[axis], low);
      count = count * (is_always_whole(axis) ? window[axis].size : taps);
    }
    return cast(x.dtype(), max(count, 1));
  });
  return pool(Op::add, x, window) / counts;
}

Value p_norm(Value x, double p, const std::function<Value(Value)>& add_up) {
  if (p == 1) return add_up(abs(x));
  if (p == 2) return sqrt(add_up(x * x));
  return elementwise(Op::pow, {add_up(elementwise(Op::pow, {abs(x), p})), 1 / p});
}

Value positions_of_maxima(Value x, Value maxima, const Window& window, bool is_column_major) {
  const Shape image = spatial_shape(x);
  const Expr area = element_count(image);
  return compute(x.builder(), maxima.shape(), [&](const Exprs& i) {
    const Expr none = cast(DType::int64, area - 1);
    const Expr first = reduce(Op::min, sizes_of(window), [&](const Exprs& tap) {
      Exprs source = part_of(i, 0, 2);
      for (size_t axis = 0; axis < window.size(); ++axis) {
        source.push_back(window[axis].source(i[axis + 2], tap[axis]));
      }
      const Expr is_maximum =
          when(is_within(source, x.shape()), eq(x(source), maxima(i)) || ne(x(source), x(source)), false);
      return select(is_maximum, cast(DType::int64, flatten(part_of(source, 2), image)), none);
    });
    Expr offset = cast(DType::index, first);
    if (is_column_major) offset = flatten(reversed(unflatten(offset, image)), reversed(image));
    return cast(DType::int64, (i[0] * x.dim(1) + i[1]) * area + offset);
  });
}

Value max_unpool(Value x, Value positions, const Shape& shape) {
  require_shape(integers(positions, "the indices"), x.shape(), "the indices");
  return routine(x.builder(), {{x.dtype(), shape}}, [&](Code& code, const Results& results) {
    const Buffer& y = results[0].buffer;
    constexpr int lanes = 16;
    code.vector_loop("i", y.extent, lanes, [&](Expr i) { code.store(y[i], cast(x.dtype(), 0)); });
    code.loops("i", x.shape(), [&](const Exprs& i) {
      const Expr position = code.let("position", cast(DType::index, positions(i)));
      const Expr is_valid = position >= 0 && position < y.extent;
      code.require(is_valid, "an index is out of range");
      code.branch(is_valid, [&] { code.store(y[position], x(i)); });
    });
  })[0];
}

}  // namespace ingot
