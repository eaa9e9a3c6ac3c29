#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace ingot {

/// Tells contents apart, the same on every machine. Pass one digest as the `seed` of the next to join them.
uint64_t digest_of(std::span<const std::byte> bytes, uint64_t seed = 0);

}  // namespace ingot
