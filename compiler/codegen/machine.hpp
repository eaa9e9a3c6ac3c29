#pragma once

#include <string>

#include "compiler/target/target.hpp"

namespace ingot {

/// Reads a --target such as "llvm -mtriple=aarch64-linux-gnu -mcpu=cortex-a76". Plain "llvm" is this machine.
Target parse_target(const std::string& text);

}  // namespace ingot
