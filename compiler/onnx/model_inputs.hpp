#pragma once

#include <string>
#include <unordered_map>

#include "compiler/graph/builder.hpp"
#include "compiler/onnx/import_options.hpp"

namespace onnx {
class GraphProto;
}

namespace ingot {

/// Adds the model's inputs to `graph` and to `values`, with the shapes and constants that the user gave.
/// An input that is in `values` already has a default, and stays that constant unless it is bound.
void declare_inputs(const onnx::GraphProto& proto, const ImportOptions& options, Builder& graph,
                    std::unordered_map<std::string, Value>& values);

}  // namespace ingot
