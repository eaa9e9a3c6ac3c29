// Which values are weights, and how they are read.
#pragma once

#include <optional>
#include <set>
#include <vector>

#include "compiler/ir/graph/builder.hpp"
#include "compiler/target/target.hpp"

namespace ingot {

/// What reads a value, directly or through views and widenings.
struct WeightUse {
  bool by_product = false;  ///< as the right operand of a matrix product, or the filters of a convolution
  bool by_left = false;     ///< as the left operand of a matrix product
  bool by_lookup = false;   ///< as a table, at positions that come from data
  bool by_other = false;
  bool is_rearranged = false;  ///< on the way, by a view that folding would remove, other than a transpose
  /// The axes along which they tell its columns, filters or entries apart. -1 stands for an unknown one.
  std::set<int64_t> column_axes;

  [[nodiscard]] bool is_only_weights() const { return !by_other && (by_product || by_left || by_lookup); }
  /// A GPU's templates pack their own float32 constants, as float16 where that holds them.
  [[nodiscard]] bool is_packed_by(const Target& target) const {
    return target.gpu && (by_product || by_left);
  }
  /// If all readers agree.
  [[nodiscard]] std::optional<int64_t> column_axis() const;
};

/// For each value.
std::vector<WeightUse> weight_uses(const Graph& graph);

/// Calls `replace` on each constant that is only read as weights. The nodes that it adds come before all
/// others.
void replace_weights(Graph& graph,
                     const std::function<std::optional<Value>(Builder&, Value, const WeightUse&)>& replace);

/// Where a product's weights equal a lookup's table of floats, or its transpose, has both read the table.
void tie_tables(Graph& graph);

/// For each value, whether it is a constant or made from one: a view, a widening or a QuantizedMatrix.
std::vector<bool> fixed_values(const Graph& graph);

/// All axes of a tensor but one.
std::vector<int64_t> axes_besides(int64_t axis, size_t rank);

}  // namespace ingot
