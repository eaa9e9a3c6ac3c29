// Which micro-kernel a product of bytes should take, and how it is then cut up.
#pragma once

#include "compiler/schedule/cpu/microkernels/microkernel.hpp"
#include "compiler/target/cost_model.hpp"

namespace ingot {

/// The fastest that is exact for any bytes of these types.
const MicroKernel& choose_exact_kernel(const Target& target, DType left, DType right,
                                       bool may_change_left_sign);

Blocking choose_integer_blocking(const Target& target, const MicroKernel& kernel, ProductExtent size);

/// Cycles that one core takes, with the operands in its caches.
double integer_product_cycles(const Target& target, const MicroKernel& kernel, ProductExtent size);

/// Corrections take as many rows at once as a register has bytes.
int64_t rows_per_register(const Target& target, const MicroKernel& kernel);

/// Cycles to add what was trimmed off the weights for a kernel that saturates, in batches of `batch_size`.
double correction_cycles(const Target& target, const MicroKernel& kernel, ProductExtent size, int64_t batches,
                         int64_t batch_size);

}  // namespace ingot
