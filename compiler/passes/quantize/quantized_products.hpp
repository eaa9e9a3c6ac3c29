// Carries choices out on a graph.
#pragma once

#include <map>
#include <optional>
#include <span>

#include "compiler/passes/quantize/layer_choice.hpp"

namespace ingot {

/// Builds the products of one graph. The choices must outlive it.
class QuantizedProducts {
 public:
  explicit QuantizedProducts(std::span<const LayerChoice> layers);

  /// The number of the layer that has these weights, unless it is unchanged.
  [[nodiscard]] std::optional<size_t> layer_of(const WeightMatrix& weights) const;
  /// For a product that has a layer.
  Value quantized(const WeightedProduct& product);
  /// Has lookups in a tied embedding read the codes that its product does.
  void share_with_lookups(Graph& graph) const;

 private:
  struct Entry {
    size_t layer = 0;
    const Rounding* rounding = nullptr;
  };

  Value coded_input(const WeightedProduct& product, size_t layer);

  std::span<const LayerChoice> layers_;
  std::map<uint64_t, Entry> entries_;  ///< by the weights' digest
  // Products that share an input must get the same constants, for their nodes to be merged.
  std::map<size_t, Value> gains_;
  std::map<int64_t, Value> rotations_;
};

void apply_choices(Graph& graph, std::span<const LayerChoice> layers);

}  // namespace ingot
