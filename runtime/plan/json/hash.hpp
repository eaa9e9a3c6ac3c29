#pragma once

#include <cstdint>

#include "runtime/plan/json/document.hpp"

namespace ingot::runtime::json {

/// What <ingot/graph_hash.hpp> gives for the same graph, without building the compact text.
uint64_t hash_of(const Document& graph);

}  // namespace ingot::runtime::json
