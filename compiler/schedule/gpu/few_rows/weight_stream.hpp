// The right operand of a product with few rows, as its threads read it: in place, a step at a time.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "compiler/schedule/lowering/lowering.hpp"
#include "compiler/schedule/lowering/matrices.hpp"

namespace ingot::gpu {

/// A step is a run along the depth, in some neighbouring columns.
struct WeightStream {
  /// Formulas of the registers that a step's loads fill. Past the depth, a weight is finite.
  struct Step {
    std::vector<Exprs> weights;  ///< [column][k]
    Exprs scales;                ///< of each column's sum, if the stream has any
  };

  int columns = 1;
  int run = 1;
  int loads = 1;                ///< of 16 bytes, in a step
  bool is_along_depth = false;  ///< whether neighbours in memory are, rather than in neighbouring columns
  std::function<Step(Expr matrix, Expr first_column, Expr first_k)> fetch;
  bool has_scales = false;
};

WeightStream weight_stream(Lowering& lowering, const Matrices& matrices);

}  // namespace ingot::gpu
