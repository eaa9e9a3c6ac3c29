// The many ways to ask for a Cortex-M4 or M7.
#pragma once

#include <optional>

#include "compiler/target/request.hpp"

namespace ingot {

/// The request as the rest of the compiler reads it, if its triple is one of 32-bit Arm without a system:
/// that is then "thumbv7em-none-eabi" or "-eabihf", the CPU is named, and the attributes say if the FPU is
/// left unused.
std::optional<TargetRequest> as_cortex_m(TargetRequest request);

/// Refuses features that no such core has.
void check_cortex_m(const Target& target);

}  // namespace ingot
