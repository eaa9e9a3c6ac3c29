// The functions of floats that CPU code calls out of line, in place of the C library's.
#pragma once

#include "compiler/ir/loop/kernel.hpp"

namespace ingot {

/// A kernel of one task, whose buffers hold `lanes` elements each: the operands of `op`, and then its result.
/// `op` is a library function, or else mod or sqrt, which give the same bits as C's.
Kernel subroutine_for(Op op, DType dtype, int lanes);

}  // namespace ingot
