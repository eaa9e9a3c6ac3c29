// From a name that the user gave to the nodes that it means.
#pragma once

#include <string>
#include <vector>

#include "compiler/frontends/onnx/import_log.hpp"

namespace ingot {

struct Subject {
  std::string name;
  /// Those of that name. There are none for a node in a branch that was left out.
  std::vector<const ImportedNode*> nodes;
  const ImportedNode* owner = nullptr;  ///< of that branch
};

/// `name` is a node's, or else that of one of its outputs. Refuses any other, with the nearest names.
Subject find_subject(const std::string& name, const Graph& graph, const ImportLog& log);

}  // namespace ingot
