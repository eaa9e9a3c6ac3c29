#include "compiler/schedule/cpu/matmul/paired_weights.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <limits>

#include "compiler/ops/quantized/narrow_floats.hpp"

namespace ingot {
namespace {

constexpr float small_weight = 0.125F;  // of its column's magnitude
constexpr float most_small_share = 0.2F;
constexpr float most_contrast = 4;  // between a column's magnitude and the median one
// Within these, nothing overflows or underflows that would not in the plain sum.
constexpr float magnitude_range = 0x1p20F;
constexpr float largest_weight = 0x1p30F;

struct Column {
  float own_terms = 0;
  float magnitude = 0;  ///< the root of the mean of |b0 b1|, or 0 if the column is not dense
};

/// The columns of one vector of a panel. Each loop runs along a line, in vectors of its own.
template <size_t Lanes>
std::array<Column, Lanes> survey(std::span<const float> panel, size_t width, int vector) {
  const size_t depth = panel.size() / width;
  const auto line = [&](size_t k) { return &panel[k * width + vector * Lanes]; };
  std::array<double, Lanes> own{};
  std::array<float, Lanes> magnitudes{};
  for (size_t pair = vector; pair < depth / 2; pair += 2) {
    const float sign = Pairing::is_negated(pair) ? -1 : 1;
    for (size_t lane = 0; lane < Lanes; ++lane) {
      const float product = line(2 * pair)[lane] * line(2 * pair + 1)[lane];
      own[lane] += sign * product;
      magnitudes[lane] += std::abs(product);
    }
  }
  for (float& magnitude : magnitudes) magnitude = std::sqrt(magnitude * 4 / static_cast<float>(depth));

  std::array<int, Lanes> small{};
  std::array<int, Lanes> huge{};
  for (size_t k = 0; k < depth; ++k) {
    for (size_t lane = 0; lane < Lanes; ++lane) {
      small[lane] += std::abs(line(k)[lane]) < small_weight * magnitudes[lane] ? 1 : 0;
      huge[lane] += std::abs(line(k)[lane]) < largest_weight ? 0 : 1;
    }
  }
  std::array<Column, Lanes> columns;
  for (size_t lane = 0; lane < Lanes; ++lane) {
    size_t exact = 0;
    while (exact < depth && gives_exact_sums({line(exact) + lane, 1})) ++exact;
    const bool is_dense = huge[lane] == 0 && exact < depth &&
                          static_cast<float>(small[lane]) <= most_small_share * static_cast<float>(depth);
    columns[lane] = {static_cast<float>(own[lane]), is_dense ? magnitudes[lane] : 0};
  }
  return columns;
}

/// The median of those of the dense columns, or 0.
float typical_magnitude(std::vector<Column> columns) {
  std::erase_if(columns, [](const Column& column) {
    return column.magnitude < 1 / magnitude_range || column.magnitude > magnitude_range;
  });
  if (columns.empty()) return 0;
  const auto middle = columns.begin() + std::ssize(columns) / 2;
  std::ranges::nth_element(columns, middle, {}, &Column::magnitude);
  return middle->magnitude;
}

void write_column_terms(const ConstantPanels& panels, int64_t count, const ByteSink& sink) {
  const int64_t width = panels.width();
  std::vector<Column> columns;
  for (int64_t number = 0; number < panels.count(); ++number) {
    const std::vector<float> panel = panels.panel<float>(number);
    for (const int vector : {0, 1})
      std::ranges::copy(survey<Pairing::lanes>(panel, width, vector), std::back_inserter(columns));
  }
  columns.resize(count);
  const float typical = typical_magnitude(columns);
  const auto fits = [&](const Column& column) {
    return column.magnitude > typical / most_contrast && column.magnitude < typical * most_contrast;
  };

  std::vector<float> terms(panels.count() * width + 1, std::numeric_limits<float>::quiet_NaN());
  terms.back() = 0;
  for (int64_t first = 0; first < count; first += width) {
    const auto panel = std::span(columns).subspan(first, std::min(width, count - first));
    if (!std::ranges::all_of(panel, fits)) continue;
    std::fill_n(&terms[first], width, 0);
    std::ranges::transform(panel, &terms[first], &Column::own_terms);
    terms.back() = typical;
  }
  sink(std::as_bytes(std::span(terms)));
}

}  // namespace

PackedWeights column_terms(const ConstantPanels& panels, int64_t columns) {
  return {fmt::format("paired terms of {} columns of {}", columns, panels.key()),
          (panels.count() * panels.width() + 1) * size_of(DType::float32),
          std::bind_front(write_column_terms, panels, columns)};
}

}  // namespace ingot
