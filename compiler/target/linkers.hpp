// What a target's linkers can do with the weights of a static library.
#pragma once

#include <cstdint>

#include "compiler/target/target.hpp"

namespace ingot {

/// Code reaches a large section by 64-bit offsets, and linkers keep it out of the 2 GiB that the rest of a
/// program must fit in.
inline bool has_large_sections(const Target& target) {
  return target.system == System::linux_ && target.arch == "x86_64";
}

/// Well below 2 GiB, since a program may hold many models.
inline bool takes_large_section(const Target& target, int64_t weight_bytes) {
  return has_large_sections(target) && weight_bytes >= 16 << 20;
}

/// An archive has ten digits for a member's size. Without large sections, the program needs some of the 2
/// GiB.
inline int64_t most_linked_weight_bytes(const Target& target) {
  return has_large_sections(target) ? 9'999'000'000 : 2'000'000'000;
}

}  // namespace ingot
