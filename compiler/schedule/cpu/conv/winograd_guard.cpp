#include "compiler/schedule/cpu/conv/winograd_guard.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "compiler/ops/quantized/narrow_floats.hpp"

namespace ingot {
namespace {

constexpr int64_t taps = 9;
constexpr float negligible = 0x1p-10F;  // beside the largest weight of its filter
/// How much larger a pixel may be than a window's other pixels together: 32 times each of them.
constexpr float most_contrast = 4;

// Within these, no transform overflows or underflows.
constexpr float largest_weight = 0x1p30F;
constexpr float largest_factor = 0x1p40F;
constexpr float least_magnitude = 0x1p-60F;
constexpr float most_magnitude = 0x1p100F;

/// Magnitudes are in the order of their bits, with NaN on top.
Expr magnitude_bits(Expr value) { return bitcast(DType::int32, value) & INT32_MAX; }

/// The filters' magnitudes, one filter after the other, each over its largest. Those of zeros are left out.
std::optional<std::vector<float>> relative_weights(const StridedConstant& filters) {
  const float* first = filters.tensor.elements<float>().data() + filters.start;
  const std::vector<int64_t> offsets = filters.offsets(1, 4);
  std::vector<float> relative;
  std::vector<float> filter(offsets.size());
  for (const int64_t start : filters.offsets(0, 1)) {
    std::ranges::transform(offsets, filter.begin(), [&](int64_t i) { return std::abs(first[start + i]); });
    if (!std::ranges::all_of(filter, [](float weight) { return weight < largest_weight; }))
      return std::nullopt;
    const float largest = std::ranges::max(filter);
    if (largest < least_magnitude) continue;  // training leaves such filters behind
    if (gives_exact_sums(filter)) return std::nullopt;
    for (const float weight : filter) relative.push_back(weight / largest);
  }
  return relative;
}

}  // namespace

std::optional<std::vector<float>> channel_factors(const StridedConstant& filters) {
  const auto relative = relative_weights(filters);
  if (!relative) return std::nullopt;
  const int64_t channels = filters.sizes[1];
  const int64_t count = std::ssize(*relative) / (channels * taps);
  const auto kernel = [&](int64_t filter, int64_t channel) {
    return std::span(*relative).subspan((filter * channels + channel) * taps, taps);
  };

  std::vector<float> factors(channels);
  for (int64_t filter = 0; filter < count; ++filter) {
    for (int64_t channel = 0; channel < channels; ++channel)
      factors[channel] = std::max(factors[channel], std::ranges::max(kernel(filter, channel)));
  }
  // Each tap must see most of the channels that count, or a pixel's magnitude says little about its terms.
  const int64_t counting = std::ranges::count_if(factors, [](float factor) { return factor > negligible; });
  for (int64_t filter = 0; filter < count; ++filter) {
    std::array<int64_t, taps> seen{};
    for (int64_t channel = 0; channel < channels; ++channel) {
      for (int64_t tap = 0; tap < taps; ++tap)
        seen[tap] += kernel(filter, channel)[tap] > negligible * factors[channel] ? 1 : 0;
    }
    if (2 * std::ranges::min(seen) <= counting) return std::nullopt;
  }
  for (float& factor : factors) factor = std::max(factor * largest_factor, 1.0F);
  return factors;
}

TileGuard::TileGuard(Lowering& lowering, const std::string& key, std::vector<float> factors, int64_t side,
                     int lanes)
    : code_(lowering.code),
      side_(side),
      lanes_(lanes),
      factors_(
          lowering.packed({"channel factors of " + key, std::ssize(factors) * size_of(DType::float32),
                           [factors](const ByteSink& sink) { sink(std::as_bytes(std::span(factors))); }})),
      magnitudes_(code_.buffer("magnitudes", DType::int32, size_ * size_, Scope::local)) {}

void TileGuard::begin_column() {
  peaks_.clear();
  for (int64_t y = 0; y < size_; ++y)
    peaks_.push_back(code_.let("peak", splat(cast(DType::int32, 0), lanes_)));
}

void TileGuard::measure(Expr channel, const Exprs& column) {
  for (int64_t y = 0; y < size_; ++y)
    code_.assign(peaks_[y], max(peaks_[y], magnitude_bits(column[y] * factors_[channel])));
}

void TileGuard::end_column(Expr x) {
  for (int64_t y = 0; y < size_; ++y)
    code_.store(magnitudes_[y * size_ + x], reduce_lanes(Op::max, peaks_[y]));
}

Expr TileGuard::is_uneven(Expr rows, Expr columns) {
  const auto lanes = static_cast<int>(side_);
  const auto real = [](Expr bits) { return bitcast(DType::float32, bits); };
  const Expr all = magnitudes_[ramp(0, 1, static_cast<int>(size_ * size_))];
  const Expr largest = code_.let("largest", real(reduce_lanes(Op::max, all)));

  // A window does not count its strongest pixel, whose weight may happen to be tiny.
  const Expr is_weak = code_.let("weak", splat(false, lanes));
  code_.loop("y", rows, [&](Expr y) {
    Expr total = cast(DType::float32, 0);
    Expr strongest = cast(DType::int32, 0);
    for (int64_t tap = 0; tap < taps; ++tap) {
      const Expr pixel = code_.let("pixel", magnitudes_[ramp((y + tap / 3) * size_ + tap % 3, 1, lanes)]);
      total = total + real(pixel);
      strongest = max(strongest, pixel);
    }
    code_.assign(is_weak, is_weak || (total - real(strongest)) * most_contrast < largest);
  });
  const Expr is_in_range = eq(largest, 0) || (largest > least_magnitude && largest < most_magnitude);
  return !is_in_range || reduce_lanes(Op::max, is_weak && ramp(0, 1, lanes) < columns);
}

}  // namespace ingot
