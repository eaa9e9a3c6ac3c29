// Shared by the compiler and the runtime; not part of the public API.
#pragma once

#include <cstdint>
#include <string_view>

namespace ingot {

inline constexpr uint64_t fnv1a_basis = 0xcbf29ce484222325;
inline constexpr uint64_t fnv1a_prime = 0x100000001b3;

/// 64-bit FNV-1a. Pairs and tuning records store its values, so it can never change.
/// `hash` is that of the bytes before these.
constexpr uint64_t fnv1a(std::string_view bytes, uint64_t hash = fnv1a_basis) {
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * fnv1a_prime;
  return hash;
}

}  // namespace ingot
