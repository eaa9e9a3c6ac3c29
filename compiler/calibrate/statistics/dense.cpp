#include "compiler/calibrate/statistics/dense.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <functional>

#include "compiler/ir/expr/scalar.hpp"
#include "compiler/support/parallel.hpp"

namespace ingot::calibrate {
namespace {

constexpr int64_t tile_rows = 6;
constexpr int64_t most_steps = 256;  // of the depth at once, so that a panel stays in the first-level cache
constexpr int64_t task_size = 192;

template <int Lanes>
struct VectorOf {
  using Type [[gnu::vector_size(4 * Lanes)]] = float;
};

/// Writes up to `Width` columns as [rows][Width].
template <int64_t Width>
[[gnu::always_inline]] inline void pack(const Dense& source, int64_t first, float* panel) {
  const int64_t count = std::min(Width, source.columns - first);
  for (int64_t k = 0; k < source.rows; ++k, panel += Width) {
    if (count == Width && source.column_stride == 1) {
      std::memcpy(panel, &source(k, first), sizeof(float) * Width);
    } else {
      for (int64_t i = 0; i < Width; ++i) panel[i] = i < count ? source(k, first + i) : 0;
    }
  }
}

template <int Lanes>
[[gnu::always_inline]] inline void add_tile(const Dense& c, float factor, const float* left,
                                            const float* right, int64_t steps) {
  using Vector = typename VectorOf<Lanes>::Type;
  std::array<Vector, 2 * tile_rows> sums{};
  for (int64_t k = 0; k < steps; ++k, left += tile_rows, right += int64_t{2} * Lanes) {
    Vector first;
    Vector second;
    std::memcpy(&first, right, sizeof first);
    std::memcpy(&second, right + Lanes, sizeof second);
#pragma GCC unroll 8
    for (int64_t row = 0; row < tile_rows; ++row) {
      sums[2 * row] += left[row] * first;
      sums[2 * row + 1] += left[row] * second;
    }
  }
  std::array<std::array<float, size_t{2} * Lanes>, tile_rows> totals;
  std::memcpy(&totals, &sums, sizeof totals);
  for (int64_t row = 0; row < c.rows; ++row) {
    for (int64_t column = 0; column < c.columns; ++column) c.row(row)[column] += factor * totals[row][column];
  }
}

template <int Lanes>
[[gnu::always_inline]] inline void multiply(const Dense& c, float factor, const Dense& a, const Dense& b) {
  constexpr int64_t width = int64_t{2} * Lanes;
  std::vector<float> left(round_up(c.rows, tile_rows) * b.rows);
  alignas(64) std::array<float, most_steps * width> right;
  for (int64_t row = 0; row < c.rows; row += tile_rows)
    pack<tile_rows>(a.transposed(), row, &left[row * b.rows]);
  for (int64_t column = 0; column < c.columns; column += width) {
    pack<width>(b, column, right.data());
    const Dense panel = c.some_columns(column, std::min(width, c.columns - column));
    for (int64_t row = 0; row < c.rows; row += tile_rows) {
      add_tile<Lanes>(panel.some_rows(row, std::min(tile_rows, c.rows - row)), factor, &left[row * b.rows],
                      right.data(), b.rows);
    }
  }
}

void multiply_128(const Dense& c, float factor, const Dense& a, const Dense& b) {
  multiply<4>(c, factor, a, b);
}

#ifdef __x86_64__
[[gnu::target("avx2,fma")]] void multiply_256(const Dense& c, float factor, const Dense& a, const Dense& b) {
  multiply<8>(c, factor, a, b);
}
[[gnu::target("avx512f")]] void multiply_512(const Dense& c, float factor, const Dense& a, const Dense& b) {
  multiply<16>(c, factor, a, b);
}
#endif

auto widest_multiply() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return multiply_512;
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return multiply_256;
#endif
  return multiply_128;
}

/// Calls `work` for pieces of `total`, on all cores.
void in_pieces(int64_t total, const std::function<void(int64_t first, int64_t count)>& work) {
  parallel_for(ceil_div(total, task_size), [&](size_t piece) {
    const int64_t first = static_cast<int64_t>(piece) * task_size;
    work(first, std::min(task_size, total - first));
  });
}

}  // namespace

Matrix::Matrix(const Dense& source) : Matrix(source.rows, source.columns) {
  constexpr int64_t band = 16;
  for (int64_t start = 0; start < columns; start += band) {
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = start; j < std::min(start + band, columns); ++j) row(i)[j] = source(i, j);
    }
  }
}

void add_multiple(std::span<float> y, float factor, std::span<const float> x) {
  for (size_t i = 0; i < y.size(); ++i) y[i] += factor * x[i];
}

void add_product(const Dense& c, float factor, const Dense& a, const Dense& b) {
  for (int64_t k = 0; k < b.rows; k += most_steps) {
    const int64_t steps = std::min(most_steps, b.rows - k);
    widest_multiply()(c, factor, a.some_columns(k, steps), b.some_rows(k, steps));
  }
}

void add_gram_matrix(const Dense& sums, const Dense& x) {
  in_pieces(x.columns, [&](int64_t first, int64_t count) {
    const int64_t rest = x.columns - first;
    add_product(sums.some_rows(first, count).some_columns(first, rest), 1,
                x.some_columns(first, count).transposed(), x.some_columns(first, rest));
  });
}

void factor_cholesky(const Dense& matrix, std::span<const float> least) {
  constexpr int64_t band = 16 * tile_rows;
  for (int64_t top = 0; top < matrix.rows; top += band) {
    const Dense right = matrix.some_columns(top, matrix.columns - top);
    const Dense done = right.some_rows(0, top);
    const Dense rows = right.some_rows(top, std::min(band, matrix.rows - top));
    in_pieces(rows.columns, [&](int64_t first, int64_t count) {
      add_product(rows.some_columns(first, count), -1, done.some_columns(0, rows.rows).transposed(),
                  done.some_columns(first, count));
    });
    for (int64_t k = 0; k < rows.rows; ++k) {
      const std::span<float> row = rows.row(k).subspan(k);
      for (int64_t above = 0; above < k; ++above)
        add_multiple(row, -rows(above, k), rows.row(above).subspan(k));
      row[0] = std::max(row[0], least[top + k]);
      const float inverse = 1 / std::sqrt(row[0]);
      for (float& element : row) element *= inverse;
    }
  }
}

}  // namespace ingot::calibrate
