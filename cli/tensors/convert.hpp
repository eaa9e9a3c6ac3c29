// Gives an array from a file the element type that a model wants.
#pragma once

#include <string>

#include "compiler/support/tensor.hpp"

namespace ingot::cli {

/// Floats convert to floats, rounding; integers and bools convert among themselves; uint16 is taken as the
/// bits of bfloat16. Refuses a value out of range, and any other pair of types, which is likely a mistake.
Tensor convert(const Tensor& tensor, DType dtype);

/// Refuses the pairs of types that `convert` does.
void require_convertible(DType from, DType to);

/// One element, with the fewest digits that identify it.
std::string element_text(const Tensor& tensor, int64_t position);

}  // namespace ingot::cli
