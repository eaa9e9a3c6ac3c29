#include "compiler/support/digest.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace ingot {

uint64_t digest_of(std::span<const std::byte> bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

}  // namespace ingot
