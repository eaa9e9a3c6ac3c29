// The constant right operand of an integer product, while compiling.
#pragma once

#include "compiler/schedule/lowering/strided_constant.hpp"

namespace ingot {

/// The depth is made of lines, each of which is padded with zeros to a whole number of steps.
class ByteMatrix {
 public:
  /// `source` is [groups, depth..., columns]. A line has `run` elements of the depth.
  ByteMatrix(StridedConstant source, int64_t run, int64_t step, int64_t width);

  [[nodiscard]] std::string key() const;
  [[nodiscard]] DType dtype() const { return source_.tensor.dtype(); }
  [[nodiscard]] int64_t width() const { return width_; }
  [[nodiscard]] int64_t depth() const { return std::ssize(offsets_) / run_ * padded_run_; }
  [[nodiscard]] int64_t panel_count() const {
    return source_.sizes[0] * ceil_div(source_.sizes.back(), width_);
  }

  /// Its elements as [depth][width].
  [[nodiscard]] std::vector<int16_t> panel(int64_t number) const;

 private:
  StridedConstant source_;
  std::vector<int64_t> offsets_;  ///< of each element of the depth, without the padding
  int64_t run_;
  int64_t padded_run_;
  int64_t width_;
};

/// Writes a panel as [depth / group][width][group], in integers as wide as `dtype`.
void write_interleaved(const std::vector<int16_t>& panel, int64_t width, int64_t group, DType dtype,
                       const ByteSink& sink);

/// The int32 sum of each column, times `factor`.
PackedWeights column_sums(const ByteMatrix& matrix, int32_t factor);

}  // namespace ingot
