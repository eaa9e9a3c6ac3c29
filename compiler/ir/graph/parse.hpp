#pragma once

#include <functional>
#include <string_view>

#include "compiler/ir/graph/graph.hpp"

namespace ingot {

/// Supplies what a graph's text leaves out.
struct OmittedParts {
  std::function<void(Tensor&)> fill;  ///< a large constant
  std::function<std::shared_ptr<const ExternalFunction>(const std::string& name)> function;
};

/// Reads what `to_text` wrote. The nodes' origins are comments there, and are lost. An Error points at the
/// line and column. Names are resolved here; the other rules are left to `verify`.
Graph parse_graph(std::string_view text, const OmittedParts& omitted);

}  // namespace ingot
