// The linear algebra that calibration needs, on the compiler's own memory.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace ingot::calibrate {

/// A matrix that borrows its elements.
struct Dense {
  float* data = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t row_stride = columns;
  int64_t column_stride = 1;

  float& operator()(int64_t row, int64_t column) const {
    return data[row * row_stride + column * column_stride];
  }
  /// Unless it is transposed.
  [[nodiscard]] std::span<float> row(int64_t number) const {
    return {data + number * row_stride, static_cast<size_t>(columns)};
  }
  [[nodiscard]] Dense transposed() const { return {data, columns, rows, column_stride, row_stride}; }
  [[nodiscard]] Dense some_rows(int64_t first, int64_t count) const {
    return {data + first * row_stride, count, columns, row_stride, column_stride};
  }
  [[nodiscard]] Dense some_columns(int64_t first, int64_t count) const {
    return transposed().some_rows(first, count).transposed();
  }
};

/// One that owns them.
class Matrix : public Dense {
 public:
  Matrix(int64_t height, int64_t width) : Dense{nullptr, height, width}, elements_(height * width) {
    data = elements_.data();
  }
  /// A row-major copy.
  explicit Matrix(const Dense& source);
  Matrix(Matrix&&) = default;
  Matrix& operator=(Matrix&&) = default;

 private:
  std::vector<float> elements_;
};

/// y += factor x
void add_multiple(std::span<float> y, float factor, std::span<const float> x);

/// c += factor a b, on this thread. `c` is not transposed.
void add_product(const Dense& c, float factor, const Dense& a, const Dense& b);

/// Adds x'x to the upper triangle of `sums`. What lies below the diagonal is undefined afterwards.
void add_gram_matrix(const Dense& sums, const Dense& x);

/// Turns the upper triangle of a positive definite matrix into R, such that R'R is that matrix. Where
/// rounding would take the square of a diagonal element below its `least`, that takes its place.
void factor_cholesky(const Dense& matrix, std::span<const float> least);

}  // namespace ingot::calibrate
