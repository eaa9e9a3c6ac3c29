#include "compiler/calibrate/layers.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "compiler/ops/core/formula.hpp"

namespace ingot::calibrate {
namespace {

double rows_of(const Shape& shape, int64_t channel_axis) {
  return static_cast<double>(estimate(element_count(with_entry(shape, channel_axis, 1))));
}

}  // namespace

int64_t Layer::columns() const {
  int64_t total = 0;
  for (const WeightMatrix& matrix : matrices) total += matrix.columns();
  return total;
}

std::vector<Layer> find_layers(Graph graph) {
  std::vector<Layer> layers;
  std::map<uint64_t, size_t> by_weights;
  using Source = std::pair<size_t, ValueId>;
  std::map<Source, size_t> by_input;  // of matrix products: convolutions may differ in their windows
  std::set<std::pair<size_t, Source>> counted;
  rewrite_products(graph, [&](const WeightedProduct& product) -> std::optional<Value> {
    const WeightMatrix& weights = product.weights;
    const Source input = product.source();
    const bool has_sibling = !weights.is_convolution() && by_input.contains(input);
    const auto [entry, is_new] =
        by_weights.try_emplace(weights.digest(), has_sibling ? by_input.at(input) : layers.size());
    const size_t number = entry->second;
    if (!weights.is_convolution()) by_input.try_emplace(input, number);

    Layer& layer = number < layers.size() ? layers[number] : layers.emplace_back();
    if (is_new) layer.matrices.push_back(weights);
    layer.nodes.push_back(graph.origins[product.node.origin]);
    layer.reads_table |= product.reads_table;
    layer.is_rectified &= product.is_rectified;
    const double input_rows = rows_of(product.input.shape(), product.channel_axis());
    if (counted.emplace(number, input).second) layer.input_rows += input_rows;
    if (const auto* convolution = product.node.as<primitive::Conv>()) {
      layer.results_per_input_row =
          rows_of(graph.shape(product.node.output()), 1) / std::max(input_rows, 1.0);
      for (const WindowAxis& axis : convolution->window) layer.has_unit_strides &= axis.stride == 1;
    }
    return std::nullopt;
  });
  return layers;
}

std::map<uint64_t, size_t> numbers_of(const std::vector<Layer>& layers) {
  std::map<uint64_t, size_t> numbers;
  for (size_t number = 0; number < layers.size(); ++number) {
    for (const WeightMatrix& matrix : layers[number].matrices) numbers.emplace(matrix.digest(), number);
  }
  return numbers;
}

}  // namespace ingot::calibrate
