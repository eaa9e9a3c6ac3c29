#include "compiler/frontends/onnx/operators/packing.hpp"

#include <bit>

#include "compiler/frontends/onnx/operators/operands.hpp"
#include "compiler/ops/core/elementwise.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

/// A group of codes is stored as one number, of which they are the digits.
struct Grouping {
  int64_t radix = 2;
  int64_t size = 1;
  int64_t bits = 1;
  Value place_values;  ///< 1, radix, radix^2, ...
};

Grouping grouping_of(const OnnxNode& node) {
  Grouping grouping;
  if (const auto bits = node.find_attr<int64_t>("bits")) {
    if (node.has_attr("radix") || node.has_attr("group_size")) refuse("bits excludes radix and group_size");
    if (*bits < 1 || *bits > 8) refuse("a code has 1 to 8 bits, not {}", *bits);
    grouping.radix = int64_t{1} << *bits;
  } else {
    grouping = {node.attr<int64_t>("radix"), node.attr<int64_t>("group_size")};
  }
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
  grouping.place_values = literal(node.graph(), DType::uint64, {grouping.size}, place_values);
  return grouping;
}

int64_t word_bits(DType dtype) {
  if (dtype != DType::uint8 && dtype != DType::uint32) {
    refuse("packed words are uint8 or uint32, not {}", name_of(dtype));
  }
  return 8 * size_of(dtype);
}

Exprs with_entry(Exprs exprs, int64_t axis, Expr entry) {
  exprs[axis] = entry;
  return exprs;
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

Value pack(OnnxNode& node) {
  const Value codes = node.input(0);
  expect_type(codes, DType::uint8, "the codes");
  const int64_t axis = codes.axis(node.attr("axis", -1));
  const DType word = node.attr("output_type", DType::uint8);
  const Grouping group = grouping_of(node);
  const Expr count = ceil_div(codes.dim(axis), group.size);
  const Value groups = compute(node.graph(), with_entry(codes.shape(), axis, count), [&](const Exprs& i) {
    return sum(group.size, [&](Expr k) {
      return padded_entry(codes, i, axis, i[axis] * group.size + k) * group.place_values(k);
    });
  });
  return cast(
      word, recut(groups, axis, group.bits, word_bits(word), ceil_div(count * group.bits, word_bits(word))));
}

Value unpack(OnnxNode& node) {
  const Value words = node.input(0);
  const int64_t axis = words.axis(node.attr("axis", -1));
  const Grouping group = grouping_of(node);
  const Expr codes = node.graph().dimension(sizes_in(scalar_input(node, 1))[0]);
  const Expr count = ceil_div(codes, group.size);
  const int64_t width = word_bits(words.dtype());
  node.graph().require_equal(words.dim(axis), ceil_div(count * group.bits, width),
                             "the words given and the words needed");
  const Value groups = recut(words, axis, width, group.bits, count);
  return compute(node.graph(), with_entry(words.shape(), axis, codes), [&](const Exprs& i) {
    const Expr digits = groups(with_entry(i, axis, i[axis] / group.size));
    return cast(DType::uint8, digits / group.place_values(i[axis] % group.size) % group.radix);
  });
}

}  // namespace ingot
