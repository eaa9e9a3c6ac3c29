// The operands of a routine whose algorithm is a forest, as a kernel reads them.
#pragma once

#include <cstdint>

#include "compiler/ops/ml/forest.hpp"
#include "compiler/schedule/lowering/lowering.hpp"

namespace ingot {

bool is_forest(const Node& node);

class ForestOperands {
 public:
  ForestOperands(Lowering& lowering, const Node& node);

  /// `input` is a ForestInput. Only those that a kernel asks for go into the library.
  [[nodiscard]] Buffer buffer(int input) const { return lowering.buffer_of(node.inputs[input]); }
  [[nodiscard]] const Tensor& constant(int input) const {
    return *lowering.graph[node.inputs[input]].constant;
  }

  [[nodiscard]] Expr feature(Expr row, Expr number) const {
    return buffer(ForestInput::features)[row * features + number];
  }
  [[nodiscard]] Expr total(Expr row, Expr target) const {
    return lowering.buffer_of(node.output(), Scope::output)[row * targets + target];
  }
  /// The target of the first of a leaf's weights.
  [[nodiscard]] Expr first_target(Expr leaf) const {
    return width == targets ? 0 : cast(DType::index, buffer(ForestInput::targets)[leaf]);
  }
  [[nodiscard]] Expr no_vote() const { return identity_of(combiner, real); }
  [[nodiscard]] Expr combined(Expr total, Expr weight) const { return make(combiner, {total, weight}); }

  Lowering& lowering;
  const Node& node;
  Op combiner;
  DType real;
  Expr rows;
  Expr features;
  int64_t columns;
  int64_t trees;
  int64_t width;  ///< of a leaf's weights
  int64_t targets;
};

}  // namespace ingot
