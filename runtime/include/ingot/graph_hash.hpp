// Ties a JSON graph to its library. Not part of the public API.
#pragma once

#include <cstdint>
#include <ingot/fnv1a.hpp>
#include <nlohmann/json.hpp>

namespace ingot {

/// Of the graph's compact text with sorted keys, so reformatting the file changes nothing.
/// This is the definition, which the compiler uses. runtime/plan/json/hash.cpp must agree with it.
inline uint64_t graph_hash(const nlohmann::json& graph) { return fnv1a(graph.dump()); }

}  // namespace ingot
