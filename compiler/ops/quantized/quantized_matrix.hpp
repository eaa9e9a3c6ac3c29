// Constant matrices that stay quantized: element [k, column] is (code - zero point) * scale.
//
//     codes    uint32 [strips][words][16]     A strip is 16 columns, so a line of its words fills a cache
//     scales          [strips][blocks][16]    line. A word holds the codes of consecutive steps of the depth
//     zeros           [strips][blocks][16]    in one column, four steps to each layer of its bytes.
//
// Scales and zero points have the narrowest type that holds them exactly, and zero points that are all equal
// are one scalar. Every target reads this layout, and so do lookups of columns.
//
// A matrix may have a fourth input, its *levels*: a table of the float32 that each code stands for, where
// those are not evenly spaced.
#pragma once

#include <optional>
#include <span>

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

inline constexpr int64_t strip_columns = 16;
/// The depth and the columns are both padded to a multiple of this.
inline constexpr int64_t strip_padding = 32;

constexpr int64_t codes_per_word(int bits) { return 32 / bits; }

/// Where in its word the code of step `k` starts.
template <class Index>
Index code_shift(int bits, Index k) {
  return k % 4 * 8 + k / 4 % (8 / bits) * bits;
}

/// A tensor seen as a matrix: some of its axes are the depth, and the others the columns.
class MatrixView {
 public:
  MatrixView(std::vector<int64_t> shape, const std::vector<int64_t>& depth_axes);

  [[nodiscard]] int64_t depth() const { return std::ssize(steps_); }
  [[nodiscard]] int64_t columns() const { return std::ssize(columns_); }
  /// In the tensor, row-major.
  [[nodiscard]] int64_t position(int64_t k, int64_t column) const { return steps_[k] + columns_[column]; }
  /// The tensor whose view `matrix` is.
  [[nodiscard]] Value restore(Value matrix) const;

 private:
  std::vector<int64_t> shape_;
  std::vector<int64_t> order_;  ///< the depth's axes, and then the others
  std::vector<int64_t> steps_;
  std::vector<int64_t> columns_;
};

struct QuantizedTensor {
  Tensor codes;  ///< int8 or uint8, and not empty
  std::vector<int64_t> depth_axes;
  int64_t block = 0;  ///< steps of the depth that share their parameters; 0 for all of them
  /// Each has one element, or one for each column, or the codes' shape with blocks in place of the depth.
  Tensor scales;
  Tensor zeros;
  std::optional<Tensor> levels =
      std::nullopt;  ///< with an entry for every code of their width, which are uint8
};

/// Its real values as `dtype`, as a matrix [depth, columns]: a QuantizedMatrix, in the fewest bits that do.
Value quantized_matrix(Builder& graph, const QuantizedTensor& tensor, DType dtype, bool allows_int8 = false);
/// The same in the tensor's own shape.
Value quantized_weights(Builder& graph, const QuantizedTensor& tensor, DType dtype);

/// The levels of a QuantizedMatrix node, if it has any.
std::optional<ValueId> levels_of(const Node& matrix);

/// In a small tensor, the padding takes back what the narrow codes save.
bool is_worth_narrow_codes(const std::vector<int64_t>& shape, const std::vector<int64_t>& depth_axes);

/// Whether two QuantizedMatrix nodes differ only in their columns.
bool have_one_format(const Graph& graph, const Node& a, const Node& b);
/// Such nodes, side by side.
Value join_columns(Builder& graph, std::span<const Node> parts);

/// A byte for each of the first `count` entries along the last axis of `bytes`, which is filled with entries
/// of `bits` from each byte's lowest bits up.
Tensor spread_codes(const Tensor& bytes, int bits, int64_t count);

}  // namespace ingot
