// What a CPU offers for sums of products of narrow integers.
#pragma once

#include "compiler/target/target.hpp"

namespace ingot {

/// Of the widest register in which it multiplies bytes and int16.
inline int integer_register_bytes(const Target& target) {
  return target.has("avx512bw") ? 64 : target.has("avx2") ? 32 : 16;
}

/// Whether it has x86's dot products for registers of this size.
inline bool has_vnni(const Target& target, int bytes) {
  if (bytes == 64) return target.has("avx512vnni");
  return target.has("avxvnni") || (target.has("avx512vnni") && target.has("avx512vl"));
}

}  // namespace ingot
