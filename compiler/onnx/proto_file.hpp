// Reads ONNX's protobuf files, and the few facts about a model that all of the importer needs.
#pragma once

#include <onnx/onnx_pb.h>

#include <map>
#include <string>

#include "compiler/onnx/model_file.hpp"

namespace ingot {

/// Says what the file is instead, if it is not an ONNX model.
onnx::ModelProto load_model(const std::string& path);

/// The version of each domain; the default one is "".
std::map<std::string, int64_t> opsets_of(const onnx::ModelProto& model);
std::string domain_of(const onnx::NodeProto& node);

/// "Conv", or "com.acme.Warp" outside the default domain.
std::string operator_name(const onnx::NodeProto& node);
/// The node's name, or one made of its operator and first output.
std::string node_name(const onnx::NodeProto& node);

/// The operators of the graph and of those inside it, most used first.
std::vector<ModelSummary::Operator> operators_in(const onnx::ModelProto& model);

}  // namespace ingot
