#pragma once

#include "compiler/frontends/onnx/graph/environment.hpp"
#include "compiler/frontends/onnx/import_options.hpp"
#include "compiler/frontends/onnx/values/strings.hpp"

namespace onnx {
class GraphProto;
}

namespace ingot {

/// Adds the model's inputs to `graph` and to `names`, with the shapes and constants that the user gave.
/// An input that is in `names` already has a default, and stays that constant.
void declare_inputs(const onnx::GraphProto& proto, const ImportOptions& options, Builder& graph,
                    Strings& strings, Environment& names);

}  // namespace ingot
