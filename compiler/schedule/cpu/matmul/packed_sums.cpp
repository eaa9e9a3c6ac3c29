#include "compiler/schedule/cpu/matmul/packed_sums.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "compiler/ops/quantized/narrow_floats.hpp"
#include "compiler/ops/quantized/packed_matrix.hpp"
#include "compiler/schedule/lowering/strided_constant.hpp"
#include "compiler/target/integer_products.hpp"

namespace ingot {
namespace {

enum Input : uint8_t { codes_input, scales_input, zeros_input };

constexpr int bytes_per_word = 4;
constexpr double digit_base = 2 * INT8_MAX;

int64_t segment_length(const primitive::Unpack& format) { return std::gcd(format.block, packed_padding); }

/// Digits err by about 2^-20 of the row's largest element times a scale, so a sum is trusted from some share
/// of that product on. The more that element dominates its row, the fewer other terms the error has to hide
/// in.
Expr least_trusted_share(Expr dominance) { return clamp(dominance * dominance, 1.0 / 64, 1.0 / 4); }

/// The steps of a row whose largest element is smaller would be subnormal.
constexpr double least_element = 0x1p-100;
constexpr double infinity = std::numeric_limits<double>::infinity();

}  // namespace

const Node* packed_operand(const Lowering& lowering, const Matrices& matrices) {
  const Exprs i = axis_counters({matrices.depth, matrices.columns});
  const Access access = behind_widening(lowering, matrices.factor(1, matrices.point(0, 0, i[1]), i[0]));
  if (matrices.count != 1 || lowering.fusion.is_stored[access.value] || access.indices != i) return nullptr;
  const Node* node = lowering.fusion.producers[access.value];
  const auto* format = node->as<primitive::Unpack>();
  return format != nullptr && format->block % codes_per_word(format->bits) == 0 &&
                 lowering.graph.shape(access.value) == Shape{matrices.depth, matrices.columns}
             ? node
             : nullptr;
}

PackedSums::PackedSums(Lowering& lowering, const Matrices& matrices, const Node& weights, LeftForm form)
    : lowering_(lowering),
      code_(lowering.code),
      matrices_(matrices),
      weights_(weights),
      format_(*weights.as<primitive::Unpack>()),
      digits_(form == LeftForm::digits ? 3
              : form == LeftForm::int8 ? 1
                                       : 0),
      lanes_(lowering.target.lanes),
      length_(segment_length(format_)),
      segments_(ceil_div(estimate(matrices.depth), length_)) {
  const Tensor& zeros = *lowering.graph[weights.inputs[zeros_input]].constant;
  if (zeros.size() == 1) common_zero_ = zeros.real_at(0);
}

int64_t PackedSums::column_bytes() const { return segments_ * (length_ * format_.bits / 8 + 4); }

void PackedSums::copy_row(Expr row, const Buffer& buffer, Expr start) {
  const Expr depth = matrices_.depth;
  code_.vector_loop("k", depth, lanes_, [&](Expr k) {
    code_.store(buffer[start + k],
                lowering_.read(matrices_.factor(0, matrices_.point(0, rows_.start() + row, 0), k)));
  });
  code_.vector_loop("k", padded_depth() - depth, lanes_,
                    [&](Expr k) { code_.store(buffer[start + depth + k], 0); });
}

void PackedSums::stage_left(const Piece& rows, Expr key) {
  rows_ = rows;
  const auto for_each_row = [&](const Code::LoopBody& stage) {
    code_.unless_staged(key, [&] { code_.loop("row", rows.length(), stage); });
  };
  if (digits_ == 0) {
    left_ = code_.buffer("left", DType::float32, rows.size * padded_depth(), Scope::scratch);
    return for_each_row([&](Expr row) { copy_row(row, left_, row * padded_depth()); });
  }
  left_ = code_.buffer("left", DType::int8, rows.size * digits_ * padded_depth(), Scope::scratch);
  offsets_ = code_.buffer("offsets", DType::float32, rows.size * segments_, Scope::scratch);
  steps_ = code_.buffer("steps", DType::float32, rows.size * segments_, Scope::scratch);
  floors_ = code_.buffer("floors", DType::float32, rows.size, Scope::scratch);
  if (digits_ > 1) largest_scales_ = lowering_.packed(largest_scales(), DType::bfloat16);
  const Buffer line = code_.buffer("line", DType::float32, padded_depth(), Scope::scratch);
  for_each_row([&](Expr row) {
    copy_row(row, line, 0);
    stage_bytes(row, line);
  });
}

void PackedSums::stage_bytes(Expr row, const Buffer& line) {
  const auto length = static_cast<int>(length_);
  const Expr row_bits = code_.let("largest", cast(DType::int32, 0));
  const Expr magnitudes = code_.let("magnitudes", splat(cast(DType::float32, 0), length));
  code_.loop("segment", segments_, [&](Expr segment) {
    const Expr slot = row * segments_ + segment;
    const Expr values = code_.let("a", line[ramp(segment * length_, 1, length)]);
    // Magnitudes are in the order of their bits, with NaN on top.
    const Expr bits = code_.let("bits", reduce_lanes(Op::max, bitcast(DType::int32, abs(values))));
    code_.assign(row_bits, max(row_bits, bits));
    code_.assign(magnitudes, magnitudes + abs(values));
    const Expr step = code_.let("step", bitcast(DType::float32, bits) / INT8_MAX);
    Expr rest = code_.let("rest", values * (1 / max(step, std::numeric_limits<float>::min())));
    Expr total = cast(DType::float32, 0);  // of what the digits stand for, so that a zero weight cancels them
    for (int digit = 0; digit < digits_; ++digit) {
      code_.store(left_[ramp((slot * digits_ + digit) * length_, 1, length)], cast(DType::int8, round(rest)));
      total = total + round(rest) * std::pow(digit_base, -digit);
      rest = (rest - round(rest)) * digit_base;
    }
    code_.store(steps_[slot], step);
    code_.store(offsets_[slot], reduce_lanes(Op::add, total) * step * -common_zero_.value_or(1));
  });
  const Expr largest = bitcast(DType::float32, row_bits);
  const Expr dominance = largest / max(reduce_lanes(Op::add, magnitudes), least_element);
  // A model that allows int8 activations allows their error too.
  const Expr usual = digits_ == 1 ? cast(DType::float32, 0) : largest * least_trusted_share(dominance);
  code_.store(floors_[row], select(largest > 0 && largest < least_element, infinity, usual));
}

PackedWeights PackedSums::largest_scales() const {
  const ValueId scales = weights_.inputs[scales_input];
  const Tensor& strips = *lowering_.graph[scales].constant;
  const int64_t columns = strips.shape()[0] * strip_columns;
  const auto write = [strips, columns](const ByteSink& sink) {
    const Tensor largest(DType::float32, {columns});
    const Tensor reals = rounded_to(DType::float32, strips);
    for (int64_t i = 0; const float scale : reals.elements<float>()) {
      float& entry =
          largest
              .elements<float>()[i / (strips.shape()[1] * strip_columns) * strip_columns + i % strip_columns];
      entry = std::max(entry, std::abs(scale));
      ++i;
    }
    sink(rounded_to(DType::bfloat16, largest).bytes());
  };
  return {fmt::format("largest scales of %{}", scales), columns * size_of(DType::bfloat16), write};
}

void PackedSums::mend(Expr row, Expr first, int64_t width, const std::function<Expr(Expr)>& sum) {
  const auto is_doubtful = [&](Expr column) {
    const Expr size = abs(sum(column));
    const Expr floor = digits_ == 0 ? cast(DType::float32, 0) : floors_[row];
    const Expr scale = largest_scales_ ? cast(DType::float32, (*largest_scales_)[first + column]) : 1;
    return !(size >= floor * scale && size < infinity);
  };
  const Expr has_doubts = code_.let("doubts", splat(false, lanes_));
  code_.vector_loop("c", width, lanes_,
                    [&](Expr column) { code_.assign(has_doubts, has_doubts || is_doubtful(column)); });
  code_.branch(reduce_lanes(Op::max, has_doubts), [&] {
    code_.loop("c", width, [&](Expr column) {
      code_.branch(is_doubtful(column), [&] { code_.store(sum(column), plain_sum(row, first + column)); });
    });
  });
}

/// Vectors run along the depth, a word at a time.
Expr PackedSums::plain_sum(Expr row, Expr column) {
  const Buffer line = code_.buffer("plain_line", DType::float32, padded_depth(), Scope::scratch);
  code_.unless_staged(rows_.start() + row, [&] { copy_row(row, line, 0); });
  const auto per_word = static_cast<int>(codes_per_word(format_.bits));
  const Expr shifts = cast(DType::uint32, code_shift(format_.bits, ramp(0, 1, per_word)));
  const auto entry = [&](Input input, Expr index) {
    return lowering_.read({weights_.inputs[input], {column / strip_columns, index, column % strip_columns}});
  };
  const Expr total = code_.let("total", splat(cast(DType::float32, 0), per_word));
  code_.loop("segment", segments_, [&](Expr segment) {
    const Expr block = segment * length_ / format_.block;
    const Expr scale = code_.let("scale", cast(DType::float32, entry(scales_input, block)));
    const Expr zero = cast(DType::float32, common_zero_ ? Expr(*common_zero_) : entry(zeros_input, block));
    Expr sum;
    for (int64_t k = 0; k < length_; k += per_word) {
      const Expr step = segment * length_ + k;
      const Expr codes = entry(codes_input, step / per_word) >> shifts & ((1 << format_.bits) - 1);
      const Expr weights = (cast(DType::float32, bitcast(DType::int32, codes)) - zero) * scale;
      const Expr left = line[ramp(step, 1, per_word)];
      sum = sum.defined() ? fma(left, weights, sum) : left * weights;
    }
    code_.assign(total, total + sum);
  });
  return reduce_lanes(Op::add, total);
}

Expr PackedSums::vector_of(size_t input, Expr line, Expr column) {
  const Expr first =
      lowering_.read({weights_.inputs[input], {column / strip_columns, line, column % strip_columns}});
  return vector_at(first, 0, lanes_);
}

Expr PackedSums::words(const Site& site, Expr word, size_t vector) {
  return vector_of(codes_input, site.segment * (length_ / codes_per_word(format_.bits)) + word,
                   site.columns[vector]);
}

Expr PackedSums::zero_points(Expr segment, Expr column) {
  if (common_zero_) return cast(DType::float32, *common_zero_);
  return code_.let("zero",
                   cast(DType::float32, vector_of(zeros_input, segment * length_ / format_.block, column)));
}

/// A code is masked where it lies, which saves a shift. Only the highest would be taken for a negative
/// number.
Expr PackedSums::centred_codes(Expr words, int64_t k, Expr zeros) const {
  const int64_t shift = code_shift(format_.bits, k);
  const bool is_highest = shift + format_.bits == 32;
  const Expr codes = is_highest ? words >> shift : words & ((int64_t{1} << format_.bits) - 1) << shift;
  const Expr real = cast(DType::float32, bitcast(DType::int32, codes));
  return is_highest || shift == 0 ? real - zeros
                                  : fma(real, std::ldexp(1.0, -static_cast<int>(shift)), -zeros);
}

void PackedSums::prefetch(Expr segment, Expr column) {
  constexpr int64_t lines_ahead = 6;
  for (const Input input : {scales_input, zeros_input}) {
    if (input == zeros_input && common_zero_) continue;
    const Expr now = lowering_.read(
        {weights_.inputs[input], {column / strip_columns, segment * length_ / format_.block, 0}});
    code_.prefetch(vector_at(now, lines_ahead * strip_columns, 1));
  }
}

void PackedSums::unpack(const Exprs& columns, const Buffer& panel) {
  const int64_t per_word = codes_per_word(format_.bits);
  code_.loop("segment", segments_, [&](Expr segment) {
    Exprs scales;
    Exprs zeros;
    for (const Expr column : columns) {
      const Expr block = segment * length_ / format_.block;
      scales.push_back(code_.let("scale", cast(DType::float32, vector_of(scales_input, block, column))));
      zeros.push_back(zero_points(segment, column));
    }
    code_.loop("word", length_ / per_word, [&](Expr word) {
      Exprs all;
      for (size_t j = 0; j < columns.size(); ++j)
        all.push_back(code_.let("words", words({segment, {}, columns}, word, j)));
      for (int64_t k = 0; k < per_word; ++k) {
        const Expr line = (segment * length_ + word * per_word + k) * columns.size();
        for (size_t j = 0; j < columns.size(); ++j) {
          code_.store(panel[ramp((line + j) * lanes_, 1, lanes_)],
                      centred_codes(all[j], k, zeros[j]) * scales[j]);
        }
      }
    });
  });
}

Expr PackedSums::correction(const Site& site, size_t row, size_t vector) {
  const Expr offset = splat(offsets_[site.rows[row] * segments_ + site.segment], lanes_);
  if (common_zero_) return offset;
  const Expr block = site.segment * length_ / format_.block;
  return offset * cast(DType::float32, vector_of(zeros_input, block, site.columns[vector]));
}

Exprs PackedSums::float_sums(const Site& site) {
  const size_t vectors = site.columns.size();
  const int64_t per_word = codes_per_word(format_.bits);
  Exprs sums;
  for (size_t i = 0; i < site.rows.size() * vectors; ++i)
    sums.push_back(code_.let("sum", splat(cast(DType::float32, 0), lanes_)));
  Exprs zeros;
  for (const Expr column : site.columns) zeros.push_back(zero_points(site.segment, column));
  code_.loop("word", length_ / per_word, [&](Expr word) {
    for (int64_t k = 0; k < per_word; ++k) {
      const auto weights = [&](size_t vector) {
        return centred_codes(words(site, word, vector), k, zeros[vector]);
      };
      Exprs right;
      for (size_t j = 0; j < vectors; ++j)
        right.push_back(site.rows.size() > 1 ? code_.let("b", weights(j)) : weights(j));
      for (size_t i = 0; i < site.rows.size(); ++i) {
        const Expr start = (site.rows[i] * segments_ + site.segment) * length_;
        const Expr left = code_.let("a", splat(left_[start + word * per_word + k], lanes_));
        for (size_t j = 0; j < vectors; ++j)
          code_.assign(sums[i * vectors + j], fma(left, right[j], sums[i * vectors + j]));
      }
    }
  });
  return sums;
}

Exprs PackedSums::integer_sums(const Site& site, int shift, int bits) {
  const Target& target = lowering_.target;
  const size_t vectors = site.columns.size();
  const int bytes = lanes_ * bytes_per_word;
  // 16 products of 4 and 8 bits, which is a whole segment's, fit an int16.
  const bool is_short = prefers_short_sums(target);
  const Expr zero = is_short ? splat(cast(DType::int16, 0), bytes / 2) : splat(cast(DType::int32, 0), lanes_);
  const size_t lines = site.rows.size() * digits_;
  Exprs sums;
  for (size_t i = 0; i < lines * vectors; ++i) sums.push_back(code_.let("sum", zero));
  const int64_t per_word = codes_per_word(format_.bits);
  code_.loop("word", length_ / per_word, [&](Expr word) {
    for (int64_t k = 0; k < per_word; k += bytes_per_word) {
      const auto weights = [&](size_t vector) {
        const Expr layer = words(site, word, vector) >> (code_shift(format_.bits, k) + shift);
        return regroup(target.arch == "x86_64" ? DType::uint8 : DType::int8,
                       layer & int64_t{0x01010101} * ((1 << bits) - 1));
      };
      Exprs right;
      for (size_t j = 0; j < vectors; ++j)
        right.push_back(lines > 1 ? code_.let("b", weights(j)) : weights(j));
      for (size_t i = 0; i < lines; ++i) {
        const Expr start =
            ((site.rows[i / digits_] * segments_ + site.segment) * digits_ + i % digits_) * length_ +
            word * per_word + k;
        const Expr left = code_.let("a", repeated(left_[ramp(start, 1, bytes_per_word)], bytes));
        for (size_t j = 0; j < vectors; ++j)
          code_.assign(sums[i * vectors + j], dot(right[j], left, sums[i * vectors + j]));
      }
    }
  });
  Exprs reals(site.rows.size() * vectors);
  for (size_t i = sums.size(); i-- > 0;) {  // from the last digit to the first
    const Expr whole =
        is_short ? dot(sums[i], cast(DType::int16, 1), splat(cast(DType::int32, 0), lanes_)) : sums[i];
    const Expr digit = cast(DType::float32, whole << shift);
    Expr& real = reals[i / vectors / digits_ * vectors + i % vectors];
    real = real.defined() ? fma(real, 1 / digit_base, digit) : digit;
  }
  return reals;
}

void PackedSums::add_segment(Expr segment, const Exprs& rows, const Exprs& columns, const Totals& totals) {
  const Site site{segment, rows, columns};
  const auto add = [&](const std::function<Expr(size_t, size_t)>& unscaled) {
    const Expr block = segment * length_ / format_.block;
    for (size_t j = 0; j < columns.size(); ++j) {
      const Expr scale = code_.let("scale", cast(DType::float32, vector_of(scales_input, block, columns[j])));
      for (size_t i = 0; i < rows.size(); ++i)
        code_.store(totals(i, j), fma(unscaled(i, j), scale, totals(i, j)));
    }
  };
  if (digits_ == 0) {
    const Exprs sums = float_sums(site);
    return add([&](size_t i, size_t j) { return sums[i * columns.size() + j]; });
  }
  // Only VNNI multiplies whole unsigned bytes exactly. Elsewhere they go in two halves.
  const int bits =
      has_vnni(lowering_.target, lanes_ * bytes_per_word) ? format_.bits : std::min(format_.bits, 4);
  for (int shift = 0; shift < format_.bits; shift += bits) {
    const Exprs sums = integer_sums(site, shift, bits);
    add([&](size_t i, size_t j) {
      const Expr sum = sums[i * columns.size() + j];
      const Expr step = steps_[rows[i] * segments_ + segment];
      return shift == 0 ? fma(sum, step, correction(site, i, j)) : sum * step;
    });
  }
}

}  // namespace ingot
