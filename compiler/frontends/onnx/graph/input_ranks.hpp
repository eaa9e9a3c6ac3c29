// The ranks of inputs that declare none. No operator states which it takes, so they are found by trial.
#pragma once

#include <functional>

#include "compiler/frontends/onnx/graph/fork.hpp"
#include "compiler/frontends/onnx/graph/input_shapes.hpp"

namespace ingot {

/// Imports a body into the graph, for inputs of these shapes. Gives the ranks of its outputs, with -1 where
/// that has no one answer, or throws the refusal.
using TrialImport = std::function<std::vector<int64_t>(const InputShapes&, const Body&, Graph&)>;

/// Gives each of `inputs` the one rank that its readers accept. If they accept several, the ranks that the
/// file declares for its outputs decide. Refuses the model if those do not.
void infer_ranks(const onnx::GraphProto& proto, const std::vector<std::string>& inputs,
                 const TrialImport& import, InputShapes& shapes);

}  // namespace ingot
