// Makes a model's inputs the ports of a graph. <ingot/interface.hpp> says which ports each one takes.
#pragma once

#include <onnx/onnx_pb.h>

#include <map>
#include <string>

#include "compiler/frontends/onnx/graph/environment.hpp"
#include "compiler/ir/plan/caller_view.hpp"

namespace ingot {

class InputShapes;
class Strings;
struct ImportOptions;

/// Adds the model's inputs to `graph` and to `names`, with the shapes and constants that the user gave. One
/// that is in `names` already stays that constant. Those in `defaults` are overridable, and come last.
CallerView declare_inputs(const onnx::ModelProto& model, const ImportOptions& options,
                          const InputShapes& shapes, const std::map<std::string, Tensor>& defaults,
                          Builder& graph, Strings& strings, Environment& names);

/// A tensor of the type that `value` declares for its elements, with no shape yet.
Form declared_form(const onnx::ValueInfoProto& value);

}  // namespace ingot
