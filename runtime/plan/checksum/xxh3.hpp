// xxHash's 64-bit XXH3, which is compiled in so that the runtime needs no other library.
#pragma once

#include <cstddef>
#include <cstdint>

namespace ingot::runtime {

/// With the best vectors that this CPU has.
uint64_t xxh3(const void* data, size_t bytes);

/// Only on x86-64, and only for a CPU with AVX2.
uint64_t xxh3_avx2(const void* data, size_t bytes);

}  // namespace ingot::runtime
