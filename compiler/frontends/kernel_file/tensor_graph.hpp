#pragma once

#include "compiler/frontends/kernel_file/tensor_lines.hpp"

namespace ingot {

/// Adds the lines to the signature's graph, and gives the outputs. Sums and the like become the same nodes as
/// the built-in operators use, so they fuse as those do and reach the same templates.
Values define_by_lines(const TensorLines& lines, const Signature& signature);
/// One line, which reads `tensors`.
Value define_line(const TensorLine& line, const Values& tensors, Builder& graph);

}  // namespace ingot
