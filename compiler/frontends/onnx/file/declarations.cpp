#include "compiler/frontends/onnx/file/declarations.hpp"

#include <string_view>
#include <vector>

#include "compiler/frontends/onnx/file/tensor_reader.hpp"

namespace ingot {
namespace {

const onnx::TypeProto& without_optional(const onnx::TypeProto& type) {
  return type.has_optional_type() ? type.optional_type().elem_type() : type;
}

std::string type_name(const onnx::TypeProto& type) {
  if (type.has_sequence_type()) return "sequence";
  if (type.has_optional_type()) return "optional";
  if (type.has_map_type()) return "map";
  if (type.has_sparse_tensor_type()) return "sparse tensor";
  return onnx_type_name(type.tensor_type().elem_type());
}

}  // namespace

runtime::Metadata metadata_of(const onnx::ModelProto& model) {
  runtime::Metadata metadata{.producer_name = model.producer_name(),
                             .producer_version = model.producer_version(),
                             .domain = model.domain(),
                             .description = model.doc_string(),
                             .graph_name = model.graph().name(),
                             .graph_description = model.graph().doc_string(),
                             .model_version = model.model_version()};
  // Of two values for one key the later wins, as in ONNX Runtime.
  std::unordered_map<std::string_view, size_t> positions;
  for (const onnx::StringStringEntryProto& entry : model.metadata_props()) {
    const auto [known, is_new] = positions.try_emplace(entry.key(), positions.size());
    if (is_new) metadata.properties.emplace_back(entry.key(), "");
    metadata.properties[known->second].second = entry.value();
  }
  return metadata;
}

const onnx::TypeProto& innermost_type(const onnx::TypeProto& type) {
  const onnx::TypeProto& content = without_optional(type);
  return content.has_sequence_type() ? content.sequence_type().elem_type() : content;
}

runtime::Declaration declaration_of(const onnx::ValueInfoProto& value) {
  const onnx::TypeProto& type = innermost_type(value.type());
  runtime::Declaration declaration{.name = value.name(),
                                   .dtype = type_name(type),
                                   .is_sequence = without_optional(value.type()).has_sequence_type(),
                                   .is_optional = value.type().has_optional_type()};
  if (type.has_map_type()) {
    declaration.key_dtype = onnx_type_name(type.map_type().key_type());
    declaration.dtype = type_name(type.map_type().value_type());
  }
  if (!type.tensor_type().has_shape()) return declaration;
  auto& shape = declaration.shape.emplace();
  for (const auto& dimension : type.tensor_type().shape().dim()) {
    if (dimension.has_dim_value() && dimension.dim_value() >= 0) {
      shape.emplace_back(dimension.dim_value());
    } else {
      shape.emplace_back(dimension.dim_param());
    }
  }
  return declaration;
}

std::optional<int64_t> rank_of(const onnx::ValueInfoProto& value) {
  const onnx::TypeProto::Tensor& type = value.type().tensor_type();
  return type.has_shape() ? std::optional<int64_t>(type.shape().dim_size()) : std::nullopt;
}

void DeclaredRanks::add(const onnx::GraphProto& graph) {
  if (!graphs_.insert(&graph).second) return;
  std::unordered_map<std::string_view, int64_t> by_name;
  for (const auto* values : {&graph.value_info(), &graph.output()}) {
    for (const onnx::ValueInfoProto& value : *values) {
      if (const std::optional<int64_t> rank = rank_of(value)) by_name.emplace(value.name(), *rank);
    }
  }
  for (const onnx::NodeProto& node : graph.node()) {
    const auto found = node.output().empty() ? by_name.end() : by_name.find(node.output(0));
    if (found != by_name.end()) ranks_.emplace(&node, found->second);
  }
}

std::optional<int64_t> DeclaredRanks::of(const onnx::NodeProto& node) const {
  const auto found = ranks_.find(&node);
  return found == ranks_.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace ingot
