#pragma once

#include <onnx/onnx_pb.h>

#include <string>
#include <vector>

namespace ingot {

/// Makes these tensors the graph's outputs, and drops the nodes, weights and inputs that they do not need.
/// Gives the names of the dropped inputs. Refuses a name that the graph lacks.
std::vector<std::string> keep_only(onnx::GraphProto& graph, const std::vector<std::string>& outputs);

}  // namespace ingot
