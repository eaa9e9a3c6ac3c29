#include "compiler/ops/quantized/quantized.hpp"

#include <algorithm>
#include <utility>

#include "compiler/ops/core/elementwise.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/linear.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/ops/core/reduction.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

Value int32(Value x) { return cast(DType::int32, x); }

bool is_zero(Value x) {
  return element_count(x.shape()) == 1 && x.builder().known_element(x.id(), 0) == cast(x.dtype(), 0);
}

/// The same values as int8, which is what dot-product instructions take on the right.
Codes as_signed(Codes x) {
  const auto shifted = [](Value codes) {
    if (codes.dtype() != DType::uint8) return codes;
    if (codes.constant() == nullptr)
      return map(codes, [](Expr code) { return bitcast(DType::int8, code ^ 0x80); });
    const Tensor flipped(DType::int8, codes.constant()->shape());
    std::ranges::transform(codes.constant()->bytes(), flipped.bytes().begin(),
                           [](std::byte code) { return code ^ std::byte{0x80}; });
    return codes.builder().constant(flipped);
  };
  return {shifted(x.integers), compacted(shifted(x.zero_point))};
}

/// The int32 sums of int8 `weights` over `count` axes from `first` on. Folding would interpret them.
Value sums_of(Value weights, int64_t first, int64_t count) {
  std::vector<int64_t> axes = axes_from(weights, first);
  axes.resize(count);
  if (weights.constant() == nullptr) return reduce(Op::add, int32(weights), axes);

  std::vector<int64_t> shape = weights.constant()->shape();
  int64_t length = 1;
  for (const int64_t axis : axes) length *= std::exchange(shape[axis], 1);
  const int64_t width = checked_element_count(std::span(shape).subspan(first + count));
  const Tensor sums(DType::int32, shape);
  const auto totals = sums.elements<uint32_t>();
  auto next = weights.constant()->elements<int8_t>().begin();
  for (int64_t start = 0; start < sums.size(); start += width) {
    for (int64_t step = 0; step < length; ++step) {
      for (uint32_t& total : totals.subspan(start, width)) total += *next++;
    }
  }
  return weights.builder().constant(sums);
}

}  // namespace

Expr saturated(DType dtype, Expr real) {
  const Expr lowest(dtype, lowest_of(dtype));
  const Expr highest(dtype, highest_of(dtype));
  const Expr low = cast(real.dtype(), lowest);
  const Expr high = cast(real.dtype(), highest);
  const Expr raised = select(real > low, round(real), low);
  if (size_of(dtype) < size_of(real.dtype())) return cast(dtype, select(raised < high, raised, high));
  // Here `high` has been rounded up, out of the range.
  return select(raised < high, cast(dtype, select(raised < high, raised, low)), highest);
}

Expr code_of(Expr steps, Expr zero_point) {
  const DType dtype = zero_point.dtype();
  if (size_of(dtype) > 2) return saturated(dtype, round(steps) + cast(steps.dtype(), zero_point));
  // The same in integers, where a CPU rounds as it converts and saturates as it narrows.
  constexpr int far = 1 << 17;
  const Expr raised = select(steps > -far, steps, -far);
  const Expr whole = cast(DType::int32, round(select(raised < far, raised, far)));
  return cast(dtype, clamp(whole + cast(DType::int32, zero_point), lowest_of(dtype).integer,
                           highest_of(dtype).integer));
}

Value code_of(Value steps, Value zero_point) {
  return map({steps, zero_point}, [](const Exprs& x) { return code_of(x[0], x[1]); });
}

Expr parameter_at(Value parameter, Exprs indices, primitive::Granularity granularity) {
  if (parameter.rank() == 0)
    return parameter.builder().known_element(parameter.id(), 0).value_or(parameter());
  if (granularity.block_size == 0) return parameter(indices[granularity.axis]);
  indices[granularity.axis] = indices[granularity.axis] / granularity.block_size;
  return parameter(indices);
}

Value quantize(Value x, Value scale, Value zero_point, primitive::Granularity granularity) {
  return x.builder().define(
      primitive::Quantize{granularity}, {x, scale, zero_point}, x.shape(), [&](const Exprs& i) {
        return code_of(x(i) / parameter_at(scale, i, granularity), parameter_at(zero_point, i, granularity));
      });
}

Value dequantize(Value x, Value scale, Value zero_point, primitive::Granularity granularity, DType dtype) {
  const DType real = is_half(scale.dtype()) ? DType::float32 : scale.dtype();
  const DType exact = is_float(x.dtype()) ? DType::float32 : DType::int32;
  return x.builder().define(
      primitive::Dequantize{granularity}, {x, scale, zero_point}, x.shape(), [&](const Exprs& i) {
        const Expr steps = cast(exact, x(i)) - cast(exact, parameter_at(zero_point, i, granularity));
        return cast(dtype, cast(real, steps) * cast(real, parameter_at(scale, i, granularity)));
      });
}

Quantized quantize_dynamically(Value x) {
  // Each row comes first: threads can share those out, and a norm before them finds them as it writes.
  const auto of_rows = [&](Op op) { return x.rank() < 2 ? x : reduce(op, x, {-1}); };
  const Value lows = of_rows(Op::min);
  const Value highs = of_rows(Op::max);
  const Value low = min(reduce(Op::min, lows, axes_from(x, 0)), 0);
  const Value range = max(reduce(Op::max, highs, axes_from(x, 0)), 0) - low;
  const Value scale = where(eq(range, 0), 1, range / UINT8_MAX);
  const Value zero_point =
      reshape(map(-low / scale, [](Expr steps) { return saturated(DType::uint8, steps); }), {});
  const Value step = reshape(scale, {});
  return {{quantize(x, step, zero_point), zero_point}, step};
}

// sum (a - p) (b - q)  =  sum a b  -  p sum b  -  q (sum a - depth p)
//
// The terms may wrap around, which leaves any result that fits int32 exact.
Value centred_matmul(Codes a, Codes b) {
  if (a.integers.rank() == 0 || b.integers.rank() == 0) refuse("a scalar is no operand for a matrix product");
  if (b.integers.rank() == 1)
    return squeeze(centred_matmul(a, {unsqueeze(b.integers, {1}), b.zero_point}), {-1});
  if (a.integers.rank() == 1)
    return squeeze(centred_matmul({unsqueeze(a.integers, {0}), a.zero_point}, b), {-2});

  b = as_signed(b);
  const Value p = int32(compacted(a.zero_point));
  const Value q = int32(b.zero_point);
  const Value of_columns = is_zero(p) ? Value() : p * sums_of(b.integers, b.integers.rank() - 2, 1);
  const Value of_rows =
      is_zero(q) ? Value() : reduce(Op::add, int32(a.integers), {-1}) - p * a.integers.dim(-1);
  Value sums = integer_matmul(a.integers, b.integers);
  if (of_columns.defined()) sums = sums - of_columns;
  return of_rows.defined() ? sums - q * of_rows : sums;
}

Value centred_conv(Codes x, Codes weights, const Window& window, int64_t groups) {
  Builder& graph = x.integers.builder();
  weights = as_signed(weights);
  const auto convolved = [&](Value filters) {
    return integer_conv(x.integers, filters, window, groups, x.zero_point);
  };
  const Value p = int32(x.zero_point);
  const Shape& shape = weights.integers.shape();
  const auto along_filters = [&](Value vector) {
    return vector.rank() == 0 ? vector : reshape(vector, concatenated({shape[0]}, Shape(window.size(), 1)));
  };
  const Value q = along_filters(int32(weights.zero_point));
  const Value of_filters =
      is_zero(p) ? Value() : p * along_filters(sums_of(weights.integers, 1, weights.integers.rank() - 1));
  Value of_windows;
  if (!is_zero(q)) {
    const Shape filter = part_of(shape, 1);
    const Value ones =
        compute(graph, concatenated({groups}, filter), [](const Exprs&) { return cast(DType::int8, 1); });
    of_windows = convolved(ones) - p * element_count(filter);
  }

  Value sums = convolved(weights.integers);
  if (of_filters.defined()) sums = sums - of_filters;
  if (!of_windows.defined()) return sums;
  return sums - q * compute(graph, sums.shape(), [&](Exprs i) {
                  i[1] = i[1] / (shape[0] / groups);
                  return of_windows(i);
                });
}

Value quantized_matmul(const Quantized& a, const Quantized& b) {
  const Value scale = a.scale * b.scale;
  return cast(DType::float32, centred_matmul(a.codes, b.codes)) * scale;
}

Value compacted(Value parameter) {
  const Tensor* tensor = parameter.constant();
  if (tensor == nullptr || tensor->size() == 0 || parameter.rank() == 0) return parameter;
  const auto bytes = tensor->bytes();
  const auto shifted = bytes.subspan(size_of(tensor->dtype()));
  if (!std::ranges::equal(shifted, bytes.first(shifted.size()))) return parameter;
  return scalar(parameter.builder(), tensor->dtype(), {tensor->dtype(), read_scalar(*tensor, 0)});
}

}  // namespace ingot
