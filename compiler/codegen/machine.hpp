#pragma once

#include <string>

#include "compiler/target/target.hpp"

namespace ingot {

/// Reads a --target such as "llvm -mtriple=aarch64-linux-gnu -mcpu=cortex-a76". Plain "llvm" is this machine.
/// There is one target for each CPU that -mcpu lists, the plainest first.
std::vector<Target> parse_targets(const std::string& text);

}  // namespace ingot
