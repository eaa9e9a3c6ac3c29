// Reads ONNX's protobuf files, and the few facts about a model that all of the importer needs.
#pragma once

#include <onnx/onnx_pb.h>

#include <map>
#include <string>

#include "compiler/frontends/kernel_file/kernel_files.hpp"
#include "compiler/frontends/onnx/model_file.hpp"

namespace ingot {

/// Says what the file is instead, if it is not an ONNX model.
onnx::ModelProto load_model(const std::string& path);

using NodeProtos = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

/// The default domain has two spellings. This gives "".
std::string plain_domain(const std::string& domain);

/// The version of each domain.
using Opsets = std::map<std::string, int64_t>;
Opsets opsets_of(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto>& imports);
void require_known_opset(const Opsets& opsets);
/// The version of the node's domain. Refuses one that the model leaves open.
int64_t opset_of(const onnx::NodeProto& node, const Opsets& opsets);

/// "Conv", or "com.acme.Warp" outside the default domain.
std::string operator_name(const onnx::NodeProto& node);
/// The node's name, or one made of its operator and first output.
std::string node_name(const onnx::NodeProto& node);

/// The operators of the graph and of the subgraphs and functions that it uses, most used first.
std::vector<ModelSummary::Operator> operators_in(const onnx::ModelProto& model, const KernelFiles& kernels);

/// The nodes, each after those whose outputs it or its subgraphs use. A list that is in order stays as it is.
/// Refuses a cycle, and two nodes with one output.
std::vector<const onnx::NodeProto*> in_dependency_order(const NodeProtos& nodes);

}  // namespace ingot
