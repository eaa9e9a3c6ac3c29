#pragma once

#include "compiler/schedule/call.hpp"
#include "compiler/target/target.hpp"

namespace ingot {

/// The call of a user's kernel, made fit for the target. A kernel with or without threads runs on either kind
/// of device. `is_plain` keeps the C library's functions on a CPU.
Call fitted_to_target(Call call, const Target& target, bool is_plain);

}  // namespace ingot
