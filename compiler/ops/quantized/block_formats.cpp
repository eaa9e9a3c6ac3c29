#include "compiler/ops/quantized/block_formats.hpp"

#include <algorithm>
#include <array>

#include "compiler/ops/core/basics.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

Expr int32(Expr value) { return cast(DType::int32, value); }
Expr real(Expr value) { return cast(DType::float32, value); }

/// Reads the fields of one block. Integers come as int32.
struct BlockBytes {
  Value bytes;
  Expr start;

  [[nodiscard]] Expr byte(Expr at) const { return int32(bytes(start + at)); }
  [[nodiscard]] Expr signed_byte(Expr at) const { return int32(bitcast(DType::int8, bytes(start + at))); }
  [[nodiscard]] Expr word(Expr at) const { return byte(at) | byte(at + 1) << 8; }
  [[nodiscard]] Expr half(Expr at) const {
    return real(bitcast(DType::float16, cast(DType::uint16, word(at))));
  }

  /// Entry `j` of the `bits`-wide fields from byte `at` on. They fill the lowest bits of a run of `run`
  /// bytes, then its next bits, and so on, before they move to the next run.
  [[nodiscard]] Expr field(Expr at, int bits, int run, Expr j) const {
    const int per_byte = 8 / bits;
    return byte(at + j / (run * per_byte) * run + j % run) >> int32(j / run % per_byte * bits) &
           ((1 << bits) - 1);
  }
};

Expr from_table(const BlockBytes& block, const Exprs& table, Expr code) {
  return literal(block.bytes.builder(), DType::float32, {table.size()}, table)(cast(DType::index, code));
}

Expr nonlinear_level(const BlockBytes& block, Expr code) {
  return from_table(block, {-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}, code);
}

/// Twice the value of a 4-bit float. Its negative zero is read as zero.
Expr doubled_float4(const BlockBytes& block, Expr code) {
  return from_table(block, {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12}, code);
}

Expr five_bits(const BlockBytes& b, int at, Expr j) {
  return b.field(at + 4, 4, 16, j) | b.field(at, 1, 1, j) << 4;
}

/// Q4_K and Q5_K have a 6-bit scale and offset for each 32 elements. The last four of each are split in two.
Expr scaled_in_groups(const BlockBytes& b, Expr j, Expr code) {
  const Expr column = j / 32 % 4;
  const auto six_bits = [&](int row) {
    const Expr first = b.byte(4 + 4 * row + column);
    return real(select(j < 128, first & 63, b.field(12, 4, 4, 4 * row + column) | (first >> 6) << 4));
  };
  return b.half(0) * six_bits(0) * real(code) - b.half(2) * six_bits(1);
}

Expr q2_k(const BlockBytes& b, Expr j) {
  const Expr group = b.byte(j / 16);
  return b.half(80) * real(group & 15) * real(b.field(16, 2, 32, j)) - b.half(82) * real(group >> 4);
}

Expr q3_k(const BlockBytes& b, Expr j) {
  const Expr scale = b.field(96, 4, 8, j / 16) | b.field(104, 2, 4, j / 16) << 4;
  return b.half(108) * real(scale - 32) * real((b.field(32, 2, 32, j) | b.field(0, 1, 32, j) << 2) - 4);
}

Expr q6_k(const BlockBytes& b, Expr j) {
  const Expr code = b.field(0, 4, 64, j) | b.field(128, 2, 32, j) << 4;
  return b.half(208) * real(b.signed_byte(192 + j / 16)) * real(code - 32);
}

Expr iq4_xs(const BlockBytes& b, Expr j) {
  const Expr scale = b.field(4, 4, 1, j / 32) | b.field(2, 2, 1, j / 32) << 4;
  return b.half(0) * real(scale - 32) * nonlinear_level(b, b.field(8, 4, 16, j));
}

/// A byte is a fraction in base 3. Runs of 32, 16 and 4 bytes give their first digits, then their second...
Expr tq1_0(const BlockBytes& b, Expr j) {
  const auto by_run = [&](Expr first, Expr second, Expr third) {
    return select(j < 160, first, select(j < 240, second, third));
  };
  const Expr byte = b.byte(by_run(j % 32, 32 + j % 16, 48 + j % 4));
  const Expr power = from_table(b, {1, 3, 9, 27, 81}, by_run(j / 32, (j - 160) / 16, (j - 240) / 4));
  return b.half(52) * real(((byte * int32(power) & 255) * 3 >> 8) - 1);
}

Expr mxfp4(const BlockBytes& b, Expr j) {
  const Expr exponent = b.byte(0);
  const Expr half_scale =
      bitcast(DType::float32, select(exponent < 2, (1 << 21) << exponent, (exponent - 1) << 23));
  return half_scale * doubled_float4(b, b.field(1, 4, 16, j));
}

/// Each 16 elements have an unsigned 8-bit float for their scale. Its NaN is read as zero.
Expr nvfp4(const BlockBytes& b, Expr j) {
  const Expr code = b.byte(j / 16);
  const Expr exponent = code >> 3 & 15;
  const Expr units = select(eq(exponent, 0), code & 7, ((code & 7) + 8) << (exponent - 1));
  return select(eq(code, 127), 0, real(units) / 1024) * doubled_float4(b, b.field(4, 4, 8, j));
}

/// Each is a formula for element j of a block, from the block's bytes.
struct Format {
  std::string_view name;
  int64_t elements;
  int64_t bytes;
  Expr (*element)(const BlockBytes&, Expr j);
};

using B = const BlockBytes&;

constexpr auto formats = std::to_array<Format>({
    {"gguf:q1_0", 128, 18, [](B b, Expr j) { return b.half(0) * real(2 * b.field(2, 1, 1, j) - 1); }},
    {"gguf:q2_0", 64, 18, [](B b, Expr j) { return b.half(0) * real(b.field(2, 2, 1, j) - 1); }},
    {"gguf:q4_0", 32, 18, [](B b, Expr j) { return b.half(0) * real(b.field(2, 4, 16, j) - 8); }},
    {"gguf:q4_1", 32, 20, [](B b, Expr j) { return b.half(0) * real(b.field(4, 4, 16, j)) + b.half(2); }},
    {"gguf:q5_0", 32, 22, [](B b, Expr j) { return b.half(0) * real(five_bits(b, 2, j) - 16); }},
    {"gguf:q5_1", 32, 24, [](B b, Expr j) { return b.half(0) * real(five_bits(b, 4, j)) + b.half(2); }},
    {"gguf:q8_0", 32, 34, [](B b, Expr j) { return b.half(0) * real(b.signed_byte(2 + j)); }},
    {"gguf:q8_1", 32, 36, [](B b, Expr j) { return b.half(0) * real(b.signed_byte(4 + j)); }},
    {"gguf:q2_k", 256, 84, q2_k},
    {"gguf:q3_k", 256, 110, q3_k},
    {"gguf:q4_k", 256, 144, [](B b, Expr j) { return scaled_in_groups(b, j, b.field(16, 4, 32, j)); }},
    {"gguf:q5_k", 256, 176,
     [](B b, Expr j) { return scaled_in_groups(b, j, b.field(48, 4, 32, j) | b.field(16, 1, 32, j) << 4); }},
    {"gguf:q6_k", 256, 210, q6_k},
    {"gguf:q8_k", 256, 292,
     [](B b, Expr j) {
       return bitcast(DType::float32, b.word(0) | b.word(2) << 16) * real(b.signed_byte(4 + j));
     }},
    {"gguf:iq4_nl", 32, 18, [](B b, Expr j) { return b.half(0) * nonlinear_level(b, b.field(2, 4, 16, j)); }},
    {"gguf:iq4_xs", 256, 136, iq4_xs},
    {"gguf:tq1_0", 256, 54, tq1_0},
    {"gguf:tq2_0", 256, 66, [](B b, Expr j) { return b.half(64) * real(b.field(0, 2, 32, j) - 1); }},
    {"gguf:mxfp4", 32, 17, mxfp4},
    {"gguf:nvfp4", 64, 36, nvfp4},
});

}  // namespace

Value decode_blocks(Value bytes, std::string_view name, const Ints& shape, DType dtype) {
  const auto* format = std::ranges::find(formats, name, &Format::name);
  if (format == formats.end()) {
    throw Error(fmt::format("the format {} is not supported", in_quotes(name)),
                "these are: " + join(formats, ", ", [](const Format& known) { return known.name; }));
  }
  const int64_t blocks = checked_element_count(shape) / format->elements;
  if (shape.empty() || shape.back() % format->elements != 0) {
    refuse("the shape {} does not end in whole blocks of {}", list_text(shape), format->elements);
  }
  require_shape(bytes, {blocks * format->bytes}, "the input");
  expect_type(bytes, DType::uint8, "the input");
  const Value decoded = compute(bytes.builder(), {blocks, format->elements}, [&](const Exprs& i) {
    return cast(dtype, format->element({bytes, i[0] * format->bytes}, i[1]));
  });
  return reshape(decoded, shape_of(shape));
}

}  // namespace ingot
