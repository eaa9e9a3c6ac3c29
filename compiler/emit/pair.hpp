#pragma once

#include <string>

#include "compiler/emit/destinations.hpp"
#include "compiler/plan/weights.hpp"

namespace ingot {

struct PairContent {
  const Graph& graph;
  const std::vector<Variant>& variants;
  const Weights& weights;
  const std::string& linked_code;
  bool is_transient = false;
};

/// Writes the library and the graph beside any earlier pair, and renames them only when both are whole.
void write_pair(const Destinations& destinations, const PairContent& content);

}  // namespace ingot
