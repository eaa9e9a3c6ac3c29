// Ties a JSON graph to its library. Shared by the compiler and the runtime; not part of the public API.
#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>

namespace ingot {

/// 64-bit FNV-1a of the graph's compact text with sorted keys, so reformatting the file changes nothing.
inline uint64_t graph_hash(const nlohmann::json& graph) {
  uint64_t hash = 0xcbf29ce484222325;
  for (const char byte : graph.dump()) hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  return hash;
}

}  // namespace ingot
