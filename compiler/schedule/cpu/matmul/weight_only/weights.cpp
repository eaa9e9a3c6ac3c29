#include "compiler/schedule/cpu/matmul/weight_only/weights.hpp"

#include <fmt/core.h>

#include <cmath>

#include "compiler/ops/quantized/narrow_floats.hpp"
#include "compiler/ops/quantized/quantized_matrix.hpp"

namespace ingot {

QuantizedWeights::QuantizedWeights(Lowering& lowering, const Node& unpack)
    : QuantizedOperand(lowering, unpack),
      segments(ceil_div(estimate(lowering.graph.shape(unpack.output())[0]), segment_length)) {}

Expr QuantizedWeights::words(Expr segment, Expr word, Expr column) const {
  return vector_at(entry(codes, segment * (segment_length / per_word) + word, column), 0, lanes_);
}

Expr QuantizedWeights::parameters(Input input, Expr segment, Expr column) const {
  return cast(DType::float32, vector_at(entry(input, block_of(segment), column), 0, lanes_));
}

Expr QuantizedWeights::zero_points(Expr segment, Expr column) const {
  return common_zero ? cast(DType::float32, *common_zero)
                     : code_.let("zero", parameters(zeros, segment, column));
}

/// A code is masked where it lies, which saves a shift. Only the highest would be taken for a negative
/// number.
Expr QuantizedWeights::centred_codes(Expr words, int64_t k, Expr zero) const {
  const int64_t shift = code_shift(format.bits, k);
  if (levels) return level_of(words >> shift & ((1 << format.bits) - 1)) - zero;
  const bool is_highest = shift + format.bits == 32;
  const Expr masked = is_highest ? words >> shift : words & ((int64_t{1} << format.bits) - 1) << shift;
  const Expr real = cast(DType::float32, bitcast(DType::int32, masked));
  return is_highest || shift == 0 ? real - zero : fma(real, std::ldexp(1.0, -static_cast<int>(shift)), -zero);
}

void QuantizedWeights::prefetch(Expr segment, Expr column) const {
  constexpr int64_t lines_ahead = 6;
  for (const Input input : {scales, zeros}) {
    if (input == zeros && common_zero) continue;
    const Expr now = lowering_.read({node.inputs[input], {column / strip_columns, block_of(segment), 0}});
    code_.prefetch(vector_at(now, lines_ahead * strip_columns, 1));
  }
}

void QuantizedWeights::dequantize(const Exprs& columns, const Buffer& panel) const {
  code_.loop("segment", segments, [&](Expr segment) {
    Exprs scale;
    Exprs zero;
    for (const Expr column : columns) {
      scale.push_back(code_.let("scale", parameters(scales, segment, column)));
      zero.push_back(zero_points(segment, column));
    }
    code_.loop("word", segment_length / per_word, [&](Expr word) {
      Exprs all;
      for (const Expr column : columns) all.push_back(code_.let("words", words(segment, word, column)));
      for (int64_t k = 0; k < per_word; ++k) {
        const Expr line = (segment * segment_length + word * per_word + k) * columns.size();
        for (size_t j = 0; j < columns.size(); ++j)
          code_.store(panel[ramp((line + j) * lanes_, 1, lanes_)],
                      centred_codes(all[j], k, zero[j]) * scale[j]);
      }
    });
  });
}

void QuantizedWeights::add_products(const SegmentTile& tile, const Buffer& rows) const {
  const MicroKernel& kernel = *micro_kernel_for(lowering_.target, DType::float32);
  const size_t vectors = tile.columns.size();
  const Exprs sums = zeroed_sums(code_, kernel.sums, lanes_, tile.rows.size() * vectors);
  Exprs zero;
  for (const Expr column : tile.columns) zero.push_back(zero_points(tile.segment, column));
  code_.loop("word", segment_length / per_word, [&](Expr word) {
    for (int64_t k = 0; k < per_word; ++k) {
      const Expr step = tile.segment * segment_length + word * per_word + k;
      emit_step(
          code_, kernel, sums, vectors,
          [&](size_t i, int) { return kernel.broadcast(rows[tile.rows[i] * padded_depth() + step], lanes_); },
          [&](size_t j, int) {
            return centred_codes(words(tile.segment, word, tile.columns[j]), k, zero[j]);
          });
    }
  });
  add_scaled(tile, [&](size_t i, size_t j) { return sums[i * vectors + j]; });
}

void QuantizedWeights::add_scaled(const SegmentTile& tile,
                                  const std::function<Expr(size_t, size_t)>& sums) const {
  for (size_t j = 0; j < tile.columns.size(); ++j) {
    const Expr scale = code_.let("scale", parameters(scales, tile.segment, tile.columns[j]));
    for (size_t i = 0; i < tile.rows.size(); ++i)
      code_.store(tile.totals(i, j), fma(sums(i, j), scale, tile.totals(i, j)));
  }
}

/// Vectors run along the depth, a word at a time.
Expr QuantizedWeights::plain_sum(const Buffer& row, Expr column) const {
  const auto lanes = static_cast<int>(per_word);
  const Expr shifts = cast(DType::uint32, code_shift(format.bits, ramp(0, 1, lanes)));
  const Expr total = code_.let("total", splat(cast(DType::float32, 0), lanes));
  code_.loop("segment", segments, [&](Expr segment) {
    const Expr block = block_of(segment);
    const Expr scale = code_.let("scale", cast(DType::float32, entry(scales, block, column)));
    const Expr zero = cast(DType::float32, common_zero ? Expr(*common_zero) : entry(zeros, block, column));
    Expr sum;
    for (int64_t k = 0; k < segment_length; k += per_word) {
      const Expr step = segment * segment_length + k;
      const Expr masked = entry(codes, step / per_word, column) >> shifts & ((1 << format.bits) - 1);
      const Expr weights = (level_of(masked) - zero) * scale;
      const Expr left = row[ramp(step, 1, lanes)];
      sum = sum.defined() ? fma(left, weights, sum) : left * weights;
    }
    code_.assign(total, total + sum);
  });
  return reduce_lanes(Op::add, total);
}

PackedWeights QuantizedWeights::largest_scales() const {
  const Tensor& strips = *lowering_.graph[node.inputs[scales]].constant;
  const int64_t columns = strips.shape()[0] * strip_columns;
  const auto write = [strips, columns](const ByteSink& sink) {
    const Tensor largest(DType::float32, {columns});
    const Tensor reals = rounded_to(DType::float32, strips);
    const int64_t per_strip = strips.shape()[1] * strip_columns;
    for (int64_t i = 0; const float scale : reals.elements<float>()) {
      float& most = largest.elements<float>()[i / per_strip * strip_columns + i % strip_columns];
      most = std::max(most, std::abs(scale));
      ++i;
    }
    sink(rounded_to(DType::bfloat16, largest).bytes());
  };
  return {fmt::format("largest scales of %{}", node.inputs[scales]), columns * size_of(DType::bfloat16),
          write};
}

}  // namespace ingot
