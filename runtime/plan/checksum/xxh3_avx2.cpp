// Compiled with -mavx2, so it must use no inline function that the linker could share with another file.
#if defined(__x86_64__)

#include "runtime/plan/checksum/xxh3.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace ingot::runtime {

uint64_t xxh3_avx2(const void* data, size_t bytes) { return XXH3_64bits(data, bytes); }

}  // namespace ingot::runtime

#endif
