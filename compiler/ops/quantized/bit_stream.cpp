#include "compiler/ops/quantized/bit_stream.hpp"

#include <bit>

#include "compiler/ops/core/basics.hpp"

namespace ingot {
namespace {

struct Grouping : CodeGroups {
  int64_t bits = 1;
  Value place_values;  ///< 1, radix, radix^2, ...
};

Grouping grouping_of(Builder& graph, CodeGroups groups) {
  Grouping grouping{groups};
  if (grouping.radix < 2 || grouping.radix > 256) refuse("the radix is 2 to 256, not {}", grouping.radix);
  if (grouping.size < 1) refuse("the group size is {}", grouping.size);
  Exprs place_values;
  int64_t power = 1;
  while (std::ssize(place_values) < grouping.size) {
    if (power > INT64_MAX / grouping.radix) {
      refuse("{} codes of radix {} do not fit 63 bits", grouping.size, grouping.radix);
    }
    place_values.emplace_back(DType::uint64, Scalar{power});
    power *= grouping.radix;
  }
  grouping.bits = std::bit_width(static_cast<uint64_t>(power - 1));
  grouping.place_values = literal(graph, DType::uint64, {grouping.size}, place_values);
  return grouping;
}

int64_t word_bits(DType dtype) {
  if (dtype != DType::uint8 && dtype != DType::uint32) {
    refuse("packed words are uint8 or uint32, not {}", name_of(dtype));
  }
  return 8 * size_of(dtype);
}

/// The entry at `position` along `axis`, as uint64. Past the end it is zero.
Expr padded_entry(Value x, const Exprs& indices, int64_t axis, Expr position) {
  return cast(DType::uint64, when(position < x.dim(axis), x(with_entry(indices, axis, position)), 0));
}

/// Joins fields of `from` bits into a stream, lowest bit first, and cuts that into `count` fields of `to`
/// bits.
Value recut(Value x, int64_t axis, int64_t from, int64_t to, Expr count) {
  return compute(x.builder(), with_entry(x.shape(), axis, count), [&](const Exprs& i) {
    const Expr first = i[axis] * to / from;
    const Expr skipped = cast(DType::uint64, i[axis] * to % from);
    Expr field = padded_entry(x, i, axis, first) >> skipped;
    for (int64_t k = 1; k * from < to + from - 1; ++k) {
      field = field | padded_entry(x, i, axis, first + k) << (k * from - skipped);
    }
    return field & Expr(DType::uint64, Scalar{INT64_MAX >> (63 - to)});
  });
}

}  // namespace

Value to_bit_stream(Value codes, int64_t axis, CodeGroups groups, DType word) {
  axis = codes.axis(axis);
  const Grouping group = grouping_of(codes.builder(), groups);
  const Expr count = ceil_div(codes.dim(axis), group.size);
  const Value numbers = compute(codes.builder(), with_entry(codes.shape(), axis, count), [&](const Exprs& i) {
    return sum(group.size, [&](Expr k) {
      return padded_entry(codes, i, axis, i[axis] * group.size + k) * group.place_values(k);
    });
  });
  return cast(
      word, recut(numbers, axis, group.bits, word_bits(word), ceil_div(count * group.bits, word_bits(word))));
}

Value from_bit_stream(Value words, int64_t axis, CodeGroups groups, Expr code_count) {
  axis = words.axis(axis);
  const Grouping group = grouping_of(words.builder(), groups);
  const Expr codes = words.builder().dimension(code_count);
  const Expr count = ceil_div(codes, group.size);
  const int64_t width = word_bits(words.dtype());
  words.builder().require_equal(words.dim(axis), ceil_div(count * group.bits, width),
                                "the words given and the words needed");
  const Value numbers = recut(words, axis, width, group.bits, count);
  return compute(words.builder(), with_entry(words.shape(), axis, codes), [&](const Exprs& i) {
    const Expr digits = numbers(with_entry(i, axis, i[axis] / group.size));
    return cast(DType::uint8, digits / group.place_values(i[axis] % group.size) % group.radix);
  });
}

}  // namespace ingot
