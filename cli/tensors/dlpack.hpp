// Between the compiler's tensors and the runtime's, without copying.
#pragma once

#include <ingot/ingot.h>

#include "compiler/support/tensor.hpp"

namespace ingot::cli {

DType dtype_of(DLDataType type);

/// Each result borrows from its argument.
DLTensor as_dlpack(const Tensor& tensor);
Tensor as_tensor(const DLTensor& tensor);

}  // namespace ingot::cli
