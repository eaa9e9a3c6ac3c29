#include "compiler/schedule/cpu/matmul/weight_only/fixed_point.hpp"

#include <cmath>
#include <limits>

#include "compiler/ops/quantized/quantized_matrix.hpp"

namespace ingot {
namespace {

constexpr double limb_base = 2 * INT8_MAX;

/// Three limbs err by about 2^-20 of the row's largest element times a scale, so a sum is trusted from some
/// share of that product on. The more that element dominates its row, the fewer other terms the error has to
/// hide in.
Expr least_trusted_share(Expr dominance) { return clamp(dominance * dominance, 1.0 / 64, 1.0 / 4); }

/// The steps of a row whose largest element is smaller would be subnormal.
constexpr double least_element = 0x1p-100;
constexpr double infinity = std::numeric_limits<double>::infinity();

}  // namespace

bool has_fast_bytes(const Target& target) {
  const MicroKernel* bytes = micro_kernel_for(target, DType::int8);
  return bytes != nullptr && bytes->seen_by_tiles(target).lanes == target.lanes &&
         2 * bytes->cycles_per_product() < micro_kernel_for(target, DType::float32)->cycles_per_product();
}

FixedPointRows::FixedPointRows(Lowering& lowering, const QuantizedWeights& weights, Expr rows, int limbs)
    : code_(lowering.code),
      weights_(weights),
      kernel_(*micro_kernel_for(lowering.target, DType::int8)),
      lanes_(lowering.target.lanes),
      limbs_(limbs),
      bytes_(code_.buffer("left", DType::int8, rows * limbs * weights.padded_depth(), Scope::scratch)),
      offsets_(code_.buffer("offsets", DType::float32, rows * weights.segments, Scope::scratch)),
      steps_(code_.buffer("steps", DType::float32, rows * weights.segments, Scope::scratch)),
      floors_(code_.buffer("floors", DType::float32, rows, Scope::scratch)) {
  if (limbs > 1) largest_scales_ = lowering.packed(weights.largest_scales(), DType::bfloat16);
}

void FixedPointRows::store(Expr row, const Buffer& line) const {
  const auto length = static_cast<int>(weights_.segment_length);
  const Expr row_bits = code_.let("largest", cast(DType::int32, 0));
  const Expr magnitudes = code_.let("magnitudes", splat(cast(DType::float32, 0), length));
  code_.loop("segment", weights_.segments, [&](Expr segment) {
    const Expr slot = row * weights_.segments + segment;
    const Expr values = code_.let("a", line[ramp(segment * length, 1, length)]);
    // Magnitudes are in the order of their bits, with NaN on top.
    const Expr bits = code_.let("bits", reduce_lanes(Op::max, bitcast(DType::int32, abs(values))));
    code_.assign(row_bits, max(row_bits, bits));
    code_.assign(magnitudes, magnitudes + abs(values));
    const Expr step = code_.let("step", bitcast(DType::float32, bits) / INT8_MAX);
    Expr rest = code_.let("rest", values * (1 / max(step, std::numeric_limits<float>::min())));
    Expr total = cast(DType::float32, 0);  // of what the limbs stand for, so that a zero weight cancels them
    for (int limb = 0; limb < limbs_; ++limb) {
      code_.store(bytes_[ramp((slot * limbs_ + limb) * length, 1, length)], cast(DType::int8, round(rest)));
      total = total + round(rest) * std::pow(limb_base, -limb);
      rest = (rest - round(rest)) * limb_base;
    }
    code_.store(steps_[slot], step);
    code_.store(offsets_[slot], reduce_lanes(Op::add, total) * step * -weights_.common_zero.value_or(1));
  });
  const Expr largest = bitcast(DType::float32, row_bits);
  const Expr dominance = largest / max(reduce_lanes(Op::add, magnitudes), least_element);
  // A model that allows int8 activations allows their error too.
  const Expr usual = limbs_ == 1 ? cast(DType::float32, 0) : largest * least_trusted_share(dominance);
  code_.store(floors_[row], select(largest > 0 && largest < least_element, infinity, usual));
}

Expr FixedPointRows::least_trusted(Expr row, Expr column) const {
  return largest_scales_ ? floors_[row] * cast(DType::float32, (*largest_scales_)[column]) : floors_[row];
}

Exprs FixedPointRows::integer_sums(const SegmentTile& tile, int shift, int bits) const {
  // 16 products of 4 and 8 bits, which is a whole segment's, fit an int16. So partial sums are widened only
  // once.
  const MicroKernel by_word{
      .multiply_add = [](Expr left, Expr codes, Expr sums) { return dot(codes, left, sums); }};
  const size_t vectors = tile.columns.size();
  const size_t count = tile.rows.size() * limbs_ * vectors;
  const Exprs sums = kernel_.saturates ? zeroed_sums(code_, DType::int16, 2 * lanes_, count)
                                       : zeroed_sums(code_, kernel_.sums, lanes_, count);
  code_.loop("word", weights_.segment_length / weights_.per_word, [&](Expr word) {
    for (int64_t k = 0; k < weights_.per_word; k += kernel_.factors_per_word()) {
      const auto left = [&](size_t i, int) {
        const Expr line = (tile.rows[i / limbs_] * weights_.segments + tile.segment) * limbs_ + i % limbs_;
        return kernel_.broadcast(bytes_[line * weights_.segment_length + word * weights_.per_word + k],
                                 lanes_);
      };
      emit_step(code_, by_word, sums, vectors, left, [&](size_t j, int) {
        const Expr layer = weights_.words(tile.segment, word, tile.columns[j]) >>
                           (code_shift(weights_.format.bits, k) + shift);
        return regroup(kernel_.partner_of(DType::int8), layer & int64_t{0x01010101} * ((1 << bits) - 1));
      });
    }
  });
  Exprs reals(tile.rows.size() * vectors);
  for (size_t i = count; i-- > 0;) {  // from the last limb to the first
    const Expr whole = kernel_.saturates ? add_parts(sums[i], splat(cast(kernel_.sums, 0), lanes_)) : sums[i];
    const Expr limb = cast(DType::float32, whole << shift);
    Expr& real = reals[i / vectors / limbs_ * vectors + i % vectors];
    real = real.defined() ? fma(real, 1 / limb_base, limb) : limb;
  }
  return reals;
}

void FixedPointRows::add_products(const SegmentTile& tile) const {
  // A kernel that cannot multiply whole unsigned bytes exactly takes them in two halves.
  const int bits = std::min(weights_.format.bits, kernel_.mixes_signs && !kernel_.saturates ? 8 : 4);
  for (int shift = 0; shift < weights_.format.bits; shift += bits) {
    const Exprs sums = integer_sums(tile, shift, bits);
    weights_.add_scaled(tile, [&](size_t i, size_t j) {
      const Expr sum = sums[i * tile.columns.size() + j];
      const Expr slot = tile.rows[i] * weights_.segments + tile.segment;
      if (shift != 0) return sum * steps_[slot];
      Expr offset = splat(offsets_[slot], lanes_);
      if (!weights_.common_zero)
        offset = offset * weights_.parameters(QuantizedWeights::zeros, tile.segment, tile.columns[j]);
      return fma(sum, steps_[slot], offset);
    });
  }
}

}  // namespace ingot
