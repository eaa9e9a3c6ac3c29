#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/target/target.hpp"

namespace ingot {

/// The machine that a native compile is for.
struct Machine {
  std::string triple;
  std::string cpu;
  /// Those that it really has. Its CPU's name says too little: a virtual machine may hide some, a vendor may
  /// add some, and LLVM may not know the name.
  std::vector<std::string_view> features;
  int64_t l2_bytes = 0;  ///< if it tells
};

Machine this_machine();

/// Reads a --target such as "llvm -mtriple=aarch64-linux-gnu -mcpu=cortex-a76". Plain "llvm" is the `host`.
/// There is one target for each CPU that -mcpu lists, the plainest first.
std::vector<Target> parse_targets(const std::string& text, const Machine& host = this_machine());

}  // namespace ingot
