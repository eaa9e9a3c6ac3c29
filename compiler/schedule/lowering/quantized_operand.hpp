// Weights that stay quantized (ops/quantized/quantized_matrix.hpp), as the right operand of a product.
#pragma once

#include <cstdint>
#include <optional>

#include "compiler/schedule/lowering/lowering.hpp"
#include "compiler/schedule/lowering/matrices.hpp"
#include "compiler/support/narrow_types.hpp"

namespace ingot {

/// The QuantizedMatrix that is the whole right operand, or null. Several matrices must be its runs along the
/// depth, in turn. No word of its codes straddles two blocks or two matrices.
const Node* quantized_operand(const Lowering& lowering, const Matrices& matrices);

class QuantizedOperand {
 public:
  enum Input : uint8_t { codes, scales, zeros };

  QuantizedOperand(Lowering& lowering, const Node& unpack);

  /// A `line` is a word of the codes, and a block of the others.
  [[nodiscard]] Expr entry(Input input, Expr line, Expr column) const;
  /// What a code stands for, as a float.
  [[nodiscard]] Expr level_of(Expr code) const;

  const Node& node;
  const primitive::QuantizedMatrix format;
  const int64_t per_word;  ///< codes
  /// A segment is up to 32 steps of the depth, all of one block, so that they share a scale.
  const int64_t segment_length;
  const std::optional<double> common_zero;
  const std::optional<ValueId> levels;

 protected:
  Lowering& lowering_;

 private:
  /// If the levels are those of a narrow float. Working one out from its bits is faster than a gather.
  std::optional<NarrowFormat> float_format_;
};

}  // namespace ingot
