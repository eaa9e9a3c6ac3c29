#include "compiler/schedule/cpu/conv/winograd/guard.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <utility>

#include "compiler/ops/quantized/narrow_floats.hpp"

namespace ingot {
namespace {

constexpr float negligible = 0x1p-10F;  // beside the largest weight of its filter
constexpr int64_t taps_per_blind_tap = 16;
/// How much larger a pixel may be than those of a window are on average, and that times the error's growth.
constexpr double most_contrast = 32;
constexpr double most_error = 160;    // as with F(4,3) along two axes
constexpr double least_contrast = 7;  // with less, ordinary images would take the plain sum
constexpr int64_t most_taps_for_a_mean = 9;
constexpr double narrow_peakedness = 5;
/// With fewer, the largest of a pixel's channels is often small by chance, and most tiles would be uneven.
constexpr int64_t fewest_steady_channels = 16;

// Within these, no transform overflows or underflows.
constexpr float largest_weight = 0x1p30F;
constexpr float largest_factor = 0x1p40F;
constexpr float least_magnitude = 0x1p-60F;
constexpr float most_magnitude = 0x1p100F;

/// Magnitudes are in the order of their bits, with NaN on top.
Expr real(Expr bits) { return bitcast(DType::float32, bits); }

/// The filters' magnitudes, one filter after the other, each over its largest. Those of zeros are left out.
std::optional<std::vector<float>> relative_weights(const StridedConstant& filters) {
  const float* first = filters.tensor.elements<float>().data() + filters.start;
  const std::vector<int64_t> offsets = filters.offsets(1, filters.sizes.size());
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

/// Of one filter's relative weights, as [channel][tap].
double peakedness_of(std::span<const float> filter, int64_t taps) {
  std::vector<double> energies(taps);
  for (int64_t first = 0; first < std::ssize(filter); first += taps) {
    for (int64_t tap = 0; tap < taps; ++tap) energies[tap] += filter[first + tap] * filter[first + tap];
  }
  std::ranges::sort(energies);
  const auto mean_of_weakest = [&](int64_t count) {
    return std::accumulate(energies.begin(), energies.begin() + count, 0.0) / static_cast<double>(count);
  };
  return std::sqrt(mean_of_weakest(taps) / mean_of_weakest((taps + 1) / 2));
}

/// An output may depend on the weak taps alone, so a filter with a peak allows less. There are only a few
/// values, so that layers of one shape mostly share a kernel.
double allowed_contrast(const Tiling& tiling, const FilterProfile& profile) {
  const double peak = std::exp2(std::round(std::log2(std::max(profile.peakedness / usual_peakedness, 1.0))));
  return std::clamp(most_error / (tiling.error_growth() * peak), least_contrast, most_contrast);
}

/// The sum and the largest of some pixels' magnitudes.
struct Strength {
  Expr total;
  Expr strongest;
};

Strength strength_of(Code& code, const Shape& taps, const std::function<Strength(const Exprs&)>& pixel) {
  const Strength all{code.let("total", cast(DType::float32, 0)),
                     code.let("strongest", cast(DType::int32, 0))};
  code.loops("tap", taps, [&](const Exprs& tap) {
    const Strength one = pixel(tap);
    code.assign(all.total, all.total + one.total);
    code.assign(all.strongest, max(all.strongest, one.strongest));
  });
  return all;
}

}  // namespace

std::optional<FilterProfile> profile_of(const StridedConstant& filters) {
  const auto relative = relative_weights(filters);
  if (!relative) return std::nullopt;
  const int64_t channels = filters.sizes[1];
  const int64_t taps = std::ssize(filters.offsets(2, filters.sizes.size()));
  const int64_t count = std::ssize(*relative) / (channels * taps);
  const auto kernel = [&](int64_t filter, int64_t channel) {
    return std::span(*relative).subspan((filter * channels + channel) * taps, taps);
  };

  std::vector<float> factors(channels);
  for (int64_t filter = 0; filter < count; ++filter) {
    for (int64_t channel = 0; channel < channels; ++channel)
      factors[channel] = std::max(factors[channel], std::ranges::max(kernel(filter, channel)));
  }
  // A tap must see most of the channels that count, or a pixel's magnitude says little about its terms.
  const int64_t counting = std::ranges::count_if(factors, [](float factor) { return factor > negligible; });
  int64_t blind_taps = 0;
  double peakedness = 1;
  for (int64_t filter = 0; filter < count; ++filter) {
    const auto weights = std::span(*relative).subspan(filter * channels * taps, channels * taps);
    peakedness = std::max(peakedness, peakedness_of(weights, taps));
    std::vector<int64_t> seen(taps);
    for (int64_t channel = 0; channel < channels; ++channel) {
      for (int64_t tap = 0; tap < taps; ++tap)
        seen[tap] += kernel(filter, channel)[tap] > negligible * factors[channel] ? 1 : 0;
    }
    blind_taps =
        std::max(blind_taps, std::ranges::count_if(seen, [&](int64_t n) { return 2 * n <= counting; }));
  }
  if (blind_taps > taps / taps_per_blind_tap) return std::nullopt;
  const bool has_narrow_peak = taps > most_taps_for_a_mean && peakedness > narrow_peakedness;
  if (has_narrow_peak && counting < fewest_steady_channels) return std::nullopt;
  for (float& factor : factors) factor = std::max(factor * largest_factor, 1.0F);
  return FilterProfile{"channel factors of " + filters.key(), std::move(factors), blind_taps, peakedness,
                       has_narrow_peak};
}

TileGuard::TileGuard(Lowering& lowering, const Tiling& tiling, const FilterProfile& profile)
    : code_(lowering.code),
      tiling_(tiling),
      lanes_(lowering.target.lanes),
      blind_taps_(profile.blind_taps),
      has_narrow_peak_(profile.has_narrow_peak),
      contrast_(allowed_contrast(tiling, profile)),
      extents_(tiling.shape(&TiledAxis::patch)) {
  extents_.back() = round_up(extents_.back(), lanes_);
  const std::vector<float>& factors = profile.channel_factors;
  factors_ = lowering.packed({profile.key, std::ssize(factors) * size_of(DType::float32),
                              [factors](const ByteSink& sink) { sink(std::as_bytes(std::span(factors))); }});
  magnitudes_ = code_.buffer("magnitudes", DType::int32, element_count(extents_), Scope::scratch);
}

Expr TileGuard::magnitude(Expr channel, Expr value) const {
  return bitcast(DType::int32, value * factors_[channel]) & INT32_MAX;
}

void TileGuard::begin_tile() {
  code_.vector_loop("i", magnitudes_.extent, lanes_, [&](Expr i) { code_.store(magnitudes_[i], 0); });
}

void TileGuard::measure_pixel(const Exprs& pixel, Expr channel, Expr value) {
  const Expr place = magnitudes_[flatten(pixel, extents_)];
  code_.store(place, max(place, magnitude(channel, value)));
}

void TileGuard::begin_line(std::vector<Exprs> pixels) {
  line_ = std::move(pixels);
  peaks_.resize(line_.size());
  for (Expr& peak : peaks_) peak = code_.let("peak", splat(cast(DType::int32, 0), lanes_));
}

void TileGuard::measure_line(Expr channel, const Exprs& values) {
  for (size_t i = 0; i < peaks_.size(); ++i)
    code_.assign(peaks_[i], max(peaks_[i], magnitude(channel, values[i])));
}

void TileGuard::end_line() {
  for (size_t i = 0; i < peaks_.size(); ++i) {
    const Expr place = magnitudes_[flatten(line_[i], extents_)];
    code_.store(place, max(place, reduce_lanes(Op::max, peaks_[i])));
  }
}

Expr TileGuard::is_uneven(const Corner& corner) {
  const Expr peak = code_.let("peak", splat(cast(DType::int32, 0), lanes_));
  code_.vector_loop("i", magnitudes_.extent, lanes_,
                    [&](Expr i) { code_.assign(peak, max(peak, magnitudes_[i])); });
  const Expr largest = code_.let("largest", real(reduce_lanes(Op::max, peak)));
  const Expr is_in_range = eq(largest, 0) || (largest > least_magnitude && largest < most_magnitude);
  const Expr is_weak = has_weak_window(corner, largest);
  return !is_in_range || is_weak || (has_narrow_peak_ ? has_weak_pixel(largest) : false);
}

/// Zeros do not count, as the padding is among them.
Expr TileGuard::has_weak_pixel(Expr largest) {
  const Expr is_weak = code_.let("weak", splat(false, lanes_));
  code_.vector_loop("i", magnitudes_.extent, lanes_, [&](Expr i) {
    code_.assign(is_weak, is_weak || (magnitudes_[i] > 0 && real(magnitudes_[i]) * contrast_ < largest));
  });
  return reduce_lanes(Op::max, is_weak);
}

std::function<Expr(Expr)> TileGuard::taps_inside(const Corner& corner, size_t axis) {
  const TiledAxis& along = tiling_.axes[axis];
  const auto as_real = [](Expr index) { return cast(DType::float32, cast(DType::int32, index)); };
  const auto offset_of = [&](Expr coordinate) {
    const Expr distance = max(coordinate - tiling_.source(corner, axis, 0), 0);
    return code_.let("edge", as_real(min(ceil_div(distance, along.window.dilation), along.patch())));
  };
  return [=, taps = along.taps, begin = offset_of(0), end = offset_of(along.input_size)](Expr offset) {
    const Expr first = as_real(offset);
    const Expr last = first + taps;
    return select(last < end, last, end) - select(first > begin, first, begin);
  };
}

/// The windows are summed along the leading axes first, and then along the last.
Expr TileGuard::has_weak_window(const Corner& corner, Expr largest) {
  const size_t last = extents_.size() - 1;
  const Expr width = extents_.back();
  const Shape outputs = tiling_.outputs(corner);
  const Shape taps = tiling_.shape(&TiledAxis::taps);
  const Shape rows = part_of(tiling_.shape(&TiledAxis::side), 0, last);
  const Buffer totals = code_.buffer("totals", DType::float32, element_count(rows) * width, Scope::scratch);
  const Buffer peaks = code_.buffer("peaks", DType::int32, totals.extent, Scope::scratch);
  code_.loops("i", rows, [&](const Exprs& row) {
    code_.vector_loop("x", width, lanes_, [&](Expr x) {
      const Strength column = strength_of(code_, part_of(taps, 0, last), [&](Exprs pixel) {
        for (size_t axis = 0; axis < last; ++axis)
          pixel[axis] = pixel[axis] + row[axis] * tiling_.axes[axis].stride();
        const Expr bits = magnitudes_[flatten(concatenated(pixel, {x}), extents_)];
        return Strength{real(bits), bits};
      });
      code_.store(totals[flatten(row, rows) * width + x], column.total);
      code_.store(peaks[flatten(row, rows) * width + x], column.strongest);
    });
  });

  // A window does not count its strongest pixel, whose weight may happen to be tiny, nor as many again as may
  // lie under blind taps.
  const auto uncounted = static_cast<double>(1 + blind_taps_);
  const Expr least_mean = largest * (1 / contrast_);
  std::vector<std::function<Expr(Expr)>> inside;
  for (size_t axis = 0; axis <= last; ++axis) inside.push_back(taps_inside(corner, axis));
  const int64_t stride = tiling_.axes.back().stride();
  const Expr is_weak = code_.let("weak", splat(false, lanes_));
  code_.loops("i", part_of(outputs, 0, last), [&](const Exprs& row) {
    code_.vector_loop("x", (tiling_.axes.back().side() - 1) * stride + 1, lanes_, [&](Expr x) {
      const Strength window = strength_of(code_, {taps.back()}, [&](const Exprs& tap) {
        const Expr place = flatten(row, rows) * width + x + tap[0];
        return Strength{totals[place], peaks[place]};
      });
      Expr pixels = inside[last](x);
      for (size_t axis = 0; axis < last; ++axis)
        pixels = pixels * inside[axis](row[axis] * tiling_.axes[axis].stride());
      const Expr counted = select(pixels > uncounted, pixels - uncounted, 1);
      const Expr is_wanted =
          eq(x % stride, 0) && cast(DType::int32, x) < cast(DType::int32, outputs.back() * stride);
      code_.assign(is_weak, is_weak || (is_wanted && window.total - uncounted * real(window.strongest) <
                                                         counted * least_mean));
    });
  });
  return reduce_lanes(Op::max, is_weak);
}

}  // namespace ingot
