#include "compiler/schedule/cpu/conv/winograd_filters.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace ingot {
namespace {

/// Each column has `group` neighbouring channels together.
template <class Source, class Result>
void write_filters(const StridedConstant& source, const WinogradTransform& transform, int64_t width,
                   int64_t group, const ByteSink& sink) {
  const auto matrix = transform.filter_matrix();
  const int64_t size = transform.size();
  const int64_t point_stride = round_up(source.sizes[1], group) * width;
  std::vector<Result> panel(size * size * point_stride);
  const auto transform_one = [&](const Source* taps, Result* out) {
    for (int64_t y = 0; y < size; ++y) {
      std::array<double, 3> line{};
      for (int64_t x = 0; x < 3; ++x) {
        for (int64_t tap = 0; tap < 3; ++tap) {
          line[x] += matrix[y][tap] * taps[tap * source.strides[2] + x * source.strides[3]];
        }
      }
      for (int64_t x = 0; x < size; ++x) {
        out[(y * size + x) * point_stride] =
            static_cast<Result>(matrix[x][0] * line[0] + matrix[x][1] * line[1] + matrix[x][2] * line[2]);
      }
    }
  };
  for (int64_t first = 0; first < source.sizes[0]; first += width) {
    std::ranges::fill(panel, Result{});
    for (int64_t channel = 0; channel < source.sizes[1]; ++channel) {
      for (int64_t filter = first; filter < std::min(first + width, source.sizes[0]); ++filter) {
        transform_one(source.tensor.elements<Source>().data() + source.start + filter * source.strides[0] +
                          channel * source.strides[1],
                      &panel[(channel / group * width + filter - first) * group + channel % group]);
      }
    }
    sink(std::as_bytes(std::span(panel)));
  }
}

}  // namespace

PackedWeights transformed_filters(const StridedConstant& filters, const WinogradTransform& transform,
                                  int64_t width) {
  const int64_t group = transform.is_exact() ? 2 : 1;
  const auto write = transform.is_exact() ? write_filters<int8_t, int16_t> : write_filters<float, float>;
  const int64_t words = round_up(filters.sizes[0], width) * transform.size() * transform.size() *
                        ceil_div(filters.sizes[1], group);
  return {fmt::format("winograd {} in panels of {} of {}", transform.size(), width, filters.key()),
          words * size_of(DType::int32),
          [=](const ByteSink& sink) { write(filters, transform, width, group, sink); }};
}

int64_t largest_sum(const StridedConstant& filters) {
  const std::vector<int64_t> taps = filters.offsets(1, 4);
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
