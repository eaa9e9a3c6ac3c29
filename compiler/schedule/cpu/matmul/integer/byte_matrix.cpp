#include "compiler/schedule/cpu/matmul/integer/byte_matrix.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace ingot {
namespace {

template <class Element>
void write_interleaved_as(const std::vector<int16_t>& panel, int64_t width, int64_t group,
                          const ByteSink& sink) {
  std::vector<Element> packed(panel.size());
  for (int64_t first = 0; first < std::ssize(panel); first += group * width) {
    for (int64_t k = 0; k < group; ++k) {
      for (int64_t column = 0; column < width; ++column) {
        packed[first + column * group + k] = static_cast<Element>(panel[first + k * width + column]);
      }
    }
  }
  sink(std::as_bytes(std::span(packed)));
}

}  // namespace

ByteMatrix::ByteMatrix(StridedConstant source, int64_t run, int64_t step, int64_t width)
    : source_(std::move(source)),
      offsets_(source_.offsets(1, source_.sizes.size() - 1)),
      run_(run),
      padded_run_(round_up(run, step)),
      width_(width) {}

std::string ByteMatrix::key() const {
  return fmt::format("panels of {} in lines of {} of {}", width_, padded_run_, source_.key()) +
         (run_ == padded_run_ ? "" : fmt::format(" padded from {}", run_));
}

std::vector<int16_t> ByteMatrix::panel(int64_t number) const {
  const int64_t per_group = ceil_div(source_.sizes.back(), width_);
  const int64_t first = number % per_group * width_;
  const int64_t filled = std::min(width_, source_.sizes.back() - first);
  const int64_t stride = source_.strides.back();
  const int64_t corner = source_.start + number / per_group * source_.strides[0] + first * stride;
  std::vector<int16_t> panel(depth() * width_);
  const auto copy_from = [&](const auto* bytes) {
    for (int64_t line = 0; line < std::ssize(offsets_) / run_; ++line) {
      for (int64_t k = 0; k < run_; ++k) {
        const auto* from = bytes + corner + offsets_[line * run_ + k];
        int16_t* to = &panel[(line * padded_run_ + k) * width_];
        for (int64_t column = 0; column < filled; ++column) to[column] = int16_t{from[column * stride]};
      }
    }
  };
  is_signed(dtype()) ? copy_from(source_.tensor.elements<int8_t>().data())
                     : copy_from(source_.tensor.elements<uint8_t>().data());
  return panel;
}

void write_interleaved(const std::vector<int16_t>& panel, int64_t width, int64_t group, DType dtype,
                       const ByteSink& sink) {
  size_of(dtype) == 1 ? write_interleaved_as<uint8_t>(panel, width, group, sink)
                      : write_interleaved_as<int16_t>(panel, width, group, sink);
}

PackedWeights column_sums(const ByteMatrix& matrix, int32_t factor) {
  return {fmt::format("{} times the sums of {}", factor, matrix.key()),
          matrix.panel_count() * matrix.width() * size_of(DType::int32),
          [matrix, factor](const ByteSink& sink) {
            for (int64_t number = 0; number < matrix.panel_count(); ++number) {
              const std::vector<int16_t> panel = matrix.panel(number);
              std::vector<uint32_t> sums(matrix.width());  // they wrap, as the product's own do
              for (size_t first = 0; first < panel.size(); first += sums.size()) {
                for (size_t column = 0; column < sums.size(); ++column)
                  sums[column] += factor * panel[first + column];
              }
              sink(std::as_bytes(std::span(sums)));
            }
          }};
}

}  // namespace ingot
