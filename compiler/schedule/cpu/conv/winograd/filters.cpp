#include "compiler/schedule/cpu/conv/winograd/filters.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

namespace ingot {
namespace {

constexpr int64_t bytes_per_column = 2;

std::vector<int64_t> tap_offsets(const StridedConstant& filters) {
  return filters.offsets(2, filters.sizes.size());
}

/// Calls `visit` for each channel of each panel, with its weights as [tap][width], and `flush` after a panel.
template <class Source, class Visit, class Flush>
void for_each_channel(const StridedConstant& filters, int64_t width, Visit visit, Flush flush) {
  const Source* elements = filters.tensor.elements<Source>().data() + filters.start;
  const std::vector<int64_t> taps = tap_offsets(filters);
  for (int64_t first = 0; first < filters.sizes[0]; first += width) {
    std::vector<double> weights(taps.size() * width);
    for (int64_t channel = 0; channel < filters.sizes[1]; ++channel) {
      for (int64_t column = 0; column < std::min(width, filters.sizes[0] - first); ++column) {
        const Source* kernel =
            elements + (first + column) * filters.strides[0] + channel * filters.strides[1];
        for (size_t tap = 0; tap < taps.size(); ++tap) weights[tap * width + column] = kernel[taps[tap]];
      }
      visit(channel, weights);
    }
    flush();
  }
}

/// From [outer][tap][inner] to [outer][point][part][inner].
std::vector<double> transformed_along(const TiledAxis& axis, const std::vector<double>& taps, int64_t inner) {
  const int64_t outer = std::ssize(taps) / (axis.taps * inner);
  std::vector<double> result(outer * axis.points() * axis.parts * inner);
  double* to = result.data();
  for (int64_t line = 0; line < outer; ++line) {
    for (const std::vector<double>& weights : axis.transform->filter_matrix()) {
      for (int64_t part = 0; part < axis.parts; ++part, to += inner) {
        for (int64_t k = 0; k < axis.part_taps() && axis.offset(part, k) < axis.taps; ++k) {
          const double* from = &taps[(line * axis.taps + axis.offset(part, k)) * inner];
          for (int64_t i = 0; i < inner; ++i) to[i] += weights[k] * from[i];
        }
      }
    }
  }
  return result;
}

/// For each of [point][part][point][part]..., axis by axis, its place in [point...][part...].
std::vector<int64_t> with_points_first(const Tiling& tiling) {
  std::vector<int64_t> places{0};
  int64_t point_stride = tiling.count(&TiledAxis::points) * tiling.count(&TiledAxis::parts);
  int64_t part_stride = tiling.count(&TiledAxis::parts);
  for (const TiledAxis& axis : tiling.axes) {
    point_stride /= axis.points();
    part_stride /= axis.parts;
    std::vector<int64_t> finer;
    for (const int64_t place : places) {
      for (int64_t i = 0; i < axis.points() * axis.parts; ++i)
        finer.push_back(place + i / axis.parts * point_stride + i % axis.parts * part_stride);
    }
    places = std::move(finer);
  }
  return places;
}

template <class Source, class Result>
void write_transformed(const StridedConstant& filters, const Tiling& tiling, int64_t width,
                       const ByteSink& sink) {
  constexpr int64_t group = sizeof(int32_t) / sizeof(Result);
  const std::vector<int64_t> places = with_points_first(tiling);
  const int64_t words = ceil_div(filters.sizes[1], group);
  std::vector<Result> panel(places.size() * words * width * group);
  const auto transform = [&](int64_t channel, std::vector<double> values) {
    for (int64_t inner = std::ssize(values); const TiledAxis& axis : tiling.axes) {
      inner /= axis.taps;
      values = transformed_along(axis, values, inner);
    }
    for (size_t i = 0; i < places.size(); ++i) {
      Result* line = &panel[(places[i] * words + channel / group) * width * group + channel % group];
      for (int64_t column = 0; column < width; ++column)
        line[column * group] = static_cast<Result>(values[i * width + column]);
    }
  };
  for_each_channel<Source>(filters, width, transform, [&] { sink(std::as_bytes(std::span(panel))); });
}

}  // namespace

PackedWeights transformed_filters(const StridedConstant& filters, const Tiling& tiling, int64_t width) {
  const bool is_exact = is_integer(filters.tensor.dtype());
  const auto write = is_exact ? write_transformed<int8_t, int16_t> : write_transformed<float, float>;
  const int64_t words = round_up(filters.sizes[0], width) * tiling.count(&TiledAxis::points) *
                        tiling.count(&TiledAxis::parts) *
                        ceil_div(filters.sizes[1], is_exact ? bytes_per_column : 1);
  return {fmt::format("winograd {} in panels of {} of {}", tiling.key(), width, filters.key()),
          words * size_of(DType::int32), [=](const ByteSink& sink) { write(filters, tiling, width, sink); }};
}

PackedWeights plain_byte_filters(const StridedConstant& filters, int64_t width) {
  const int64_t pair_bytes = std::ssize(tap_offsets(filters)) * width * bytes_per_column;
  const int64_t panel_bytes = ceil_div(filters.sizes[1], bytes_per_column) * pair_bytes;
  const auto write = [=](const ByteSink& sink) {
    std::vector<int8_t> panel(panel_bytes);
    const auto interleave = [&](int64_t channel, const std::vector<double>& weights) {
      int8_t* first = &panel[channel / bytes_per_column * pair_bytes + channel % bytes_per_column];
      for (size_t i = 0; i < weights.size(); ++i)
        first[i * bytes_per_column] = static_cast<int8_t>(weights[i]);
    };
    for_each_channel<int8_t>(filters, width, interleave, [&] { sink(std::as_bytes(std::span(panel))); });
  };
  return {fmt::format("taps of pairs of channels in panels of {} of {}", width, filters.key()),
          ceil_div(filters.sizes[0], width) * panel_bytes, write};
}

int64_t largest_sum(const StridedConstant& filters) {
  const std::vector<int64_t> taps = filters.offsets(1, filters.sizes.size());
  int64_t largest = 0;
  for (const int64_t filter : filters.offsets(0, 1)) {
    std::array<int64_t, 2> totals{};  // of each sign
    for (const int64_t tap : taps) {
      const int64_t weight = filters.tensor.integer_at(filters.start + filter + tap);
      totals[weight < 0 ? 1 : 0] += std::abs(weight);
    }
    largest = std::max({largest, totals[0], totals[1]});
  }
  return 256 * largest;
}

}  // namespace ingot
