#pragma once

#include <onnx/onnx_pb.h>

#include <vector>

namespace ingot {

/// The nodes, each after those whose outputs it or its subgraphs use. A list that is in order stays as it is.
/// Refuses a cycle, and two nodes with one output.
std::vector<const onnx::NodeProto*> in_dependency_order(
    const google::protobuf::RepeatedPtrField<onnx::NodeProto>& nodes);

}  // namespace ingot
