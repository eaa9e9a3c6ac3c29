// The name of a dimension is a hint: like-named axes are usually equal, but only operators can require that.
// So each axis has a size of its own. That costs speed where two of them meet in a broadcast, since either
// might be 1. Such a model is imported a second time, for the runs in which the hints hold.
#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "compiler/ir/graph/graph.hpp"

namespace ingot {

/// A free axis of an input, to which the file gives a name.
struct NamedAxis {
  Expr size;
  std::string name;
  int repeat = 0;  ///< how many earlier axes of that input have the name
};
using NamedAxes = std::vector<NamedAxis>;

/// From an axis's size to that of the earlier axis which it is taken to equal.
using SizeHints = std::unordered_map<Expr, Expr>;

/// Each axis equals the first of its name.
SizeHints all_hints(const NamedAxes& axes);

/// Those of each name whose axes meet in a check or a branch of `graph`, or are checked alike. The graph was
/// imported without any.
SizeHints useful_hints(const Graph& graph, const NamedAxes& axes);

}  // namespace ingot
