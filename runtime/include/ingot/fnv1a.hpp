// Shared by the compiler and the runtime; not part of the public API.
#pragma once

#include <cstdint>
#include <string_view>

namespace ingot {

/// 64-bit FNV-1a. Pairs and tuning records store its values, so it can never change.
/// `hash` is that of the bytes before these.
constexpr uint64_t fnv1a(std::string_view bytes, uint64_t hash = 0xcbf29ce484222325) {
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return hash;
}

}  // namespace ingot
