#pragma once

#include <string>

#include "compiler/graph/graph.hpp"
#include "compiler/onnx/import_options.hpp"

namespace ingot {

/// The model in `path` as a graph of primitives, with every value's type inferred.
Graph import_model(const std::string& path, const ImportOptions& options);

}  // namespace ingot
