// Gives an array from a file the element type that a model wants.
#pragma once

#include <string>

#include "cli/tensors/stored_tensor.hpp"

namespace ingot::cli {

/// Floats convert to floats, rounding, and integers and bools among themselves. Any number converts to a
/// narrow type that holds it exactly. Refuses a value that does not fit, and any other pair of types, which
/// is likely a mistake.
Tensor convert(const Tensor& tensor, DType dtype);

/// Whether `convert` takes the elements as bits instead: uint16 for bfloat16, and uint8 for a narrow type.
bool holds_bits_of(DType from, DType to);

/// Refuses the pairs of types that `convert` does, and void for any type but a narrow one.
void require_convertible(const StoredTensor& tensor, DType to);

/// The type itself if NumPy has it, and otherwise one that holds all of its values.
DType numpy_type_for(DType dtype);

/// One element, with the fewest digits that identify it.
std::string element_text(const Tensor& tensor, int64_t position);

}  // namespace ingot::cli
