// The matrix products and convolutions whose weights are float constants: what can be quantized.
#pragma once

#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "compiler/ir/graph/builder.hpp"
#include "compiler/ops/quantized/quantized_matrix.hpp"

namespace ingot {

/// A product's weights, as a matrix with a column for each result or filter.
class WeightMatrix {
 public:
  /// Of a matrix product. The columns of `stored` lie along `column_axis`.
  WeightMatrix(Tensor stored, int64_t column_axis);
  WeightMatrix(Tensor filters, const primitive::Conv& convolution);

  [[nodiscard]] int64_t columns() const { return view_.columns(); }
  [[nodiscard]] int64_t depth() const { return view_.depth(); }
  [[nodiscard]] int64_t groups() const { return groups_; }
  /// How many consecutive steps of the depth read one channel of the input.
  [[nodiscard]] int64_t taps() const { return taps_; }
  [[nodiscard]] int64_t channels() const { return groups_ * depth() / taps_; }
  /// That a column reads.
  [[nodiscard]] int64_t first_channel(int64_t column) const {
    return column / (columns() / groups_) * (depth() / taps_);
  }
  [[nodiscard]] bool is_convolution() const { return stored_.shape().size() > 2; }
  [[nodiscard]] double stored_bits() const { return 8.0 * static_cast<double>(size_of(stored_.dtype())); }
  [[nodiscard]] const MatrixView& view() const { return view_; }
  /// The same for equal weights, in any graph and on any machine.
  [[nodiscard]] uint64_t digest() const { return digest_; }

  /// So many columns from `first` on, one after the other.
  [[nodiscard]] std::vector<float> read(int64_t first, int64_t count) const;

 private:
  WeightMatrix(Tensor stored, int64_t column_axis, int64_t groups);

  Tensor stored_;
  MatrixView view_;
  int64_t groups_;
  int64_t taps_;
  uint64_t digest_;
};

struct WeightedProduct {
  const Node& node;
  Value input;
  WeightMatrix weights;
  bool reads_table = false;   ///< its weights are also looked up in, as a tied embedding is
  bool is_rectified = false;  ///< its input is never negative
  size_t basic_block = 0;

  /// The same for the products that run together on one input.
  [[nodiscard]] std::pair<size_t, ValueId> source() const { return {basic_block, node.inputs[0]}; }
  [[nodiscard]] int64_t channel_axis() const { return weights.is_convolution() ? 1 : input.rank() - 1; }
  /// Adds the node itself to the graph.
  [[nodiscard]] Value in_float() const;
};

/// Folds all that belongs in the weights, whatever the -O level.
void settle_weights(Graph& graph);

/// `rewrite` may give the value that takes a product's place.
void rewrite_products(Graph& graph,
                      const std::function<std::optional<Value>(const WeightedProduct&)>& rewrite);

}  // namespace ingot
