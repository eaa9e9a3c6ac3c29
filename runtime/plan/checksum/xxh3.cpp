#include "runtime/plan/checksum/xxh3.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>

#include "runtime/os/features.hpp"

namespace ingot::runtime {

uint64_t xxh3(const void* data, size_t bytes) {
#if defined(__x86_64__)
  static const bool has_avx2 = std::ranges::count(host_features(), "avx2") != 0;
  if (has_avx2) return xxh3_avx2(data, bytes);
#endif
  return XXH3_64bits(data, bytes);
}

}  // namespace ingot::runtime
