// From a standalone model's object files to a WebAssembly module that imports nothing. Its memory is
//
//     | unused | the stack, growing down | constants | weights | what the loader adds for a run |
//
// A stack that overflows thus wraps round to addresses that no memory has, and traps.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/ir/plan/module.hpp"

namespace ingot {

/// No tensor and no frame lies below this address.
inline constexpr int64_t unused_wasm_bytes = 1 << 20;

/// All of the module's last data segment. Its memory has room for the real ones.
inline constexpr std::string_view weights_placeholder = "weights";

/// Refuses what engines would not load, as far as the plan tells.
void require_loadable_wasm(const Module& module);

std::string link_wasm(const Module& module, const std::vector<std::string>& objects);

}  // namespace ingot
