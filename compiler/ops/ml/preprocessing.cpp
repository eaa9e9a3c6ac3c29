#include "compiler/ops/ml/preprocessing.hpp"

#include <ingot/murmur3.hpp>
#include <limits>
#include <string>

#include "compiler/ops/core/basics.hpp"
#include "compiler/ops/core/lookup.hpp"

namespace ingot {
namespace {

/// Only float64 keeps its precision until the result is rounded.
Value as_floats(Value x) { return x.dtype() == DType::float64 ? x : cast(DType::float32, x); }

/// `parameters`, ready for arithmetic with `x`.
Value for_features_of(Value x, Value parameters, const std::string& what) {
  const Value typed = cast(x.dtype(), parameters);
  if (parameters.dim(0) == 1) return reshape(typed, {});
  const Expr features = x.rank() == 0 ? 1 : x.dim(-1);
  x.builder().require(eq(features, parameters.dim(0)),
                      "it has {} " + what + ", but the input has {} features", {parameters.dim(0), features});
  return typed;
}

Value norms_of(Value x, RowNorm norm) {
  if (norm == RowNorm::l1) return reduce(Op::add, abs(x), {-1});
  if (norm == RowNorm::l2) return sqrt(reduce(Op::add, x * x, {-1}));
  constexpr double least = -std::numeric_limits<double>::infinity();
  return reduce(Op::max, map(x, [](Expr value) { return select(eq(value, value), value, least); }), {-1});
}

/// The position of each element among `categories`, or their number.
Value category_numbers(Value x, std::span<const int64_t> categories) {
  const Value positions = positions_among(cast(DType::int64, x), categories);
  if (!is_float(x.dtype())) return positions;
  return where(abs(as_real(x)) < 0x1p63, positions, std::ssize(categories));  // the rest has no whole part
}

}  // namespace

Value scaled_features(Value x, Value offsets, Value scales) {
  x = as_floats(x);
  const Value centred = x - for_features_of(x, offsets, "offsets");
  return cast(DType::float32, centred * for_features_of(x, scales, "scales"));
}

Value imputed(Value x, Expr missing, Value substitutes) {
  return map({x, for_features_of(x, substitutes, "imputed values")}, [&](const Exprs& v) {
    const Expr given = cast(missing.dtype(), v[0]);
    return select(select(eq(missing, missing), eq(given, missing), ne(given, given)), v[1], v[0]);
  });
}

Value binarized(Value x, float threshold) {
  return cast(x.dtype(), (is_float(x.dtype()) ? as_real(x) : cast(DType::float64, x)) > threshold);
}

Value normalized_rows(Value x, RowNorm norm) {
  x = as_floats(x);
  const Value divisors = map(norms_of(x, norm), [](Expr size) { return select(eq(size, 0), 1, size); });
  return cast(DType::float32, x / divisors);
}

Value one_hot_categories(Value x, std::span<const int64_t> categories, bool allows_unknown) {
  const int64_t count = std::ssize(categories);
  const Value numbers = map(category_numbers(x, categories), [&](Expr number) {
    return allows_unknown ? number : check(number < count, number, "a category is unknown");
  });
  return compute(x.builder(), concatenated(x.shape(), {count}), [&](const Exprs& i) {
    return cast(DType::float32, eq(numbers(part_of(i, 0, x.rank())), cast(numbers.dtype(), i.back())));
  });
}

Value hash_numbers(Value x, uint32_t seed) {
  const int64_t length = size_of(x.dtype());
  if (length < 4) refuse("it cannot hash {}, which has fewer than 32 bits", name_of(x.dtype()));
  const auto word = [](Expr value) { return cast(DType::uint32, value); };
  return map(x, [&](Expr number) {
    const Expr bits = bitcast(unsigned_like(x.dtype()), number);
    Murmur3 hash(word(seed));
    hash.add(word(bits));
    if (length == 8) hash.add(word(bits >> 32));
    return hash.finish(word(0), word(length));
  });
}

Value selected_features(Value x, Value indices) {
  const int64_t axis = x.axis(-1);
  const Expr features = x.dim(axis);
  const Tensor* known = indices.constant();
  bool is_slice = known != nullptr && known->size() > 0;
  for (int64_t position = 0; known != nullptr && position < known->size(); ++position) {
    const int64_t index = known->integer_at(position);
    if (index < 0 || index >= largest_size) refuse("the index {} is out of range", index);
    x.builder().require(index < features, "the index {} is out of range for {} features", {index, features});
    is_slice = is_slice && index == known->integer_at(0) + position;
  }
  if (is_slice) return slice(x, axis, known->integer_at(0), known->size());
  return compute(x.builder(), with_entry(x.shape(), axis, indices.dim(0)), [&](const Exprs& i) {
    const Expr index = cast(DType::index, indices(i.back()));
    const Expr value = x(with_entry(i, axis, index));
    return known != nullptr ? value
                            : guarded(index >= 0 && index < features, value, "an index is out of range");
  });
}

Value with_width(Value x, int64_t width) {
  if (x.dim(1) == width) return x;
  return compute(x.builder(), {x.dim(0), width}, [&](const Exprs& i) { return element_or_zero(x, i); });
}

}  // namespace ingot
