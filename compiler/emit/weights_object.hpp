// The object file of a static library's weights, which pass through neither LLVM nor LLD.
#pragma once

#include <cstdint>
#include <string>

namespace ingot {

/// The bytes of an object file that come before its weights, and those after them.
struct WeightsObject {
  std::string before;
  std::string after;
};

/// Cuts the zeros out of a `weights_object`, in ELF, COFF or Mach-O, and rewrites its headers for `bytes`
/// in their place, a multiple of their number. Only ELF can have an `alignment` that is larger than theirs.
WeightsObject with_room_for(std::string placeholder, int64_t bytes, int64_t alignment);

}  // namespace ingot
