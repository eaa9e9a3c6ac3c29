// A custom operator that is written as tensor expressions, a line for each tensor.
#pragma once

#include "compiler/frontends/kernel_file/signature.hpp"

namespace ingot {

struct TensorLine {
  Token name;
  TensorType type;
  Exprs counters;  ///< one for each axis, under the user's names
  /// At those counters. Element k is of the signature's k-th input, or past the inputs, of an earlier line.
  /// Each read is proved to be in range, or guarded by a check.
  Expr element;
  std::optional<size_t> output;      ///< which of the signature's it is, if any
  std::vector<std::string> indices;  ///< as written, so one for a whole list
  size_t element_start = 0;          ///< among the tokens
};
using TensorLines = std::vector<TensorLine>;

/// Reads lines up to a closing brace or a schedule. Each of the signature's outputs gets one.
TensorLines parse_tensor_lines(Tokens& tokens, const Signature& signature);

/// Adds the lines to the signature's graph, and gives the outputs. Sums and the like become the same nodes as
/// the built-in operators use, so they fuse as those do and reach the same templates.
Values define_by_lines(const TensorLines& lines, const Signature& signature);
/// One line, which reads `tensors`.
Value define_line(const TensorLine& line, const Values& tensors, Builder& graph);

}  // namespace ingot
