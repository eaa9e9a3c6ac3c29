// LLVM's linker, in this process.
#pragma once

#include <string>
#include <vector>

namespace ingot {

/// The first word of the `command` is "ld.lld" or "wasm-ld". A failure is an Error, with the linker's
/// messages.
void run_lld(const std::vector<std::string>& command);

}  // namespace ingot
