// Whisper's features: the logarithm of a sound's power in 80 bands of the mel scale, every 10 ms for 30 s.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <complex>
#include <cstdint>
#include <numbers>
#include <span>
#include <vector>

#include "sound.hpp"

class LogMel {
 public:
  static constexpr int64_t bands = 80;
  static constexpr int64_t frames = 3000;
  static constexpr int64_t hop = 160;
  static constexpr int64_t most_samples = frames * hop;

  LogMel() {
    for (int64_t i = 0; i < width; ++i)
      turns_[i] = std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(i) / width);
    const double highest = mel_at_1000_hz + (std::log(sample_rate / 2000.0) / log_step());
    for (int64_t i = 0; i < bands + 2; ++i)
      edges_[i] = hertz_of(highest * static_cast<double>(i) / (bands + 1));
  }

  /// As [bands][frames]. Silence follows a sound that is shorter than `most_samples`.
  [[nodiscard]] std::vector<float> of(std::span<const float> sound) const {
    constexpr double least_power = 1e-10;
    std::vector<float> features(bands * frames, static_cast<float>(std::log10(least_power)));
    for (int64_t frame = 0; frame < frames && (frame * hop) - (width / 2) < std::ssize(sound); ++frame) {
      const Spectrum powers = spectrum_at(sound, frame * hop);
      for (int64_t band = 0; band < bands; ++band)
        features[(band * frames) + frame] =
            static_cast<float>(std::log10(std::max(power_in(band, powers), least_power)));
    }
    const float floor = std::ranges::max(features) - 8;
    for (float& feature : features) feature = (std::max(feature, floor) + 4) / 4;
    return features;
  }

 private:
  static constexpr int64_t width = 400;
  static constexpr int64_t bins = (width / 2) + 1;
  using Spectrum = std::array<double, bins>;

  // Slaney's scale is linear up to 1000 Hz, and logarithmic from there.
  static constexpr double mel_at_1000_hz = 15;
  static double log_step() { return std::log(6.4) / 27; }
  static double hertz_of(double mel) {
    return 1000 *
           (mel < mel_at_1000_hz ? mel / mel_at_1000_hz : std::exp((mel - mel_at_1000_hz) * log_step()));
  }

  /// Under a Hann window. The sound is mirrored at its ends.
  [[nodiscard]] Spectrum spectrum_at(std::span<const float> sound, int64_t middle) const {
    std::array<std::complex<double>, bins> sums{};
    for (int64_t i = 0; i < width; ++i) {
      int64_t at = std::abs(middle + i - (width / 2));
      at = std::min(at, (2 * (most_samples - 1)) - at);
      if (at >= std::ssize(sound)) continue;
      const double sample = sound[at] * (1 - turns_[i].real()) / 2;
      for (int64_t bin = 0; bin < bins; ++bin) sums[bin] += sample * turns_[bin * i % width];
    }
    Spectrum powers{};
    std::ranges::transform(sums, powers.begin(), [](std::complex<double> sum) { return std::norm(sum); });
    return powers;
  }

  /// Each band is a triangle of area 1.
  [[nodiscard]] double power_in(int64_t band, const Spectrum& powers) const {
    const double low = edges_[band];
    const double peak = edges_[band + 1];
    const double high = edges_[band + 2];
    double sum = 0;
    for (int64_t bin = 0; bin < bins; ++bin) {
      const double hertz = static_cast<double>(bin) * sample_rate / width;
      sum +=
          powers[bin] * std::max(0.0, std::min((hertz - low) / (peak - low), (high - hertz) / (high - peak)));
    }
    return sum * 2 / (high - low);
  }

  std::array<std::complex<double>, width> turns_;  // the roots of unity
  std::array<double, bands + 2> edges_{};
};
