// A layer is the unit of choice: the products that share an input, as Q, K and V do, or their weights.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "compiler/passes/quantize/products.hpp"

namespace ingot::calibrate {

struct Layer {
  std::vector<std::string> nodes;
  std::vector<WeightMatrix> matrices;  ///< distinct ones, which differ only in their columns
  bool reads_table = false;
  bool is_rectified = true;
  bool has_unit_strides = true;
  double input_rows = 0;  ///< or pixels, in a typical run
  double results_per_input_row = 1;

  [[nodiscard]] const WeightMatrix& form() const { return matrices.front(); }
  [[nodiscard]] int64_t columns() const;
  [[nodiscard]] int64_t weights() const { return columns() * form().depth(); }
  [[nodiscard]] double rows() const { return input_rows * results_per_input_row; }
};

/// In the order in which they first run.
std::vector<Layer> find_layers(Graph graph);

/// The number of the layer that has each matrix, by its digest.
std::map<uint64_t, size_t> numbers_of(const std::vector<Layer>& layers);

}  // namespace ingot::calibrate
