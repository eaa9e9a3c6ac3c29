#include "compiler/frontends/onnx/model_file.hpp"

#include <unordered_set>

#include "compiler/frontends/onnx/file/proto_file.hpp"
#include "compiler/frontends/onnx/file/tensor_reader.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/files.hpp"
#include "compiler/support/narrow_types.hpp"

namespace ingot {
namespace {

ModelSummary::Port port_of(const onnx::ValueInfoProto& info) {
  const onnx::TypeProto& type = info.type();
  if (type.has_sequence_type()) return {info.name(), "sequence"};
  if (type.has_optional_type()) return {info.name(), "optional"};
  if (type.has_map_type()) return {info.name(), "map"};
  ModelSummary::Port port{info.name(), onnx_type_name(type.tensor_type().elem_type())};
  if (!type.tensor_type().has_shape()) return port;
  auto& shape = port.shape.emplace();
  for (const auto& dimension : type.tensor_type().shape().dim()) {
    if (dimension.has_dim_value() && dimension.dim_value() >= 0) {
      shape.emplace_back(dimension.dim_value());
    } else {
      shape.emplace_back(dimension.dim_param().empty() ? "?" : dimension.dim_param());
    }
  }
  return port;
}

}  // namespace

ModelSummary summarize_model(const std::string& path, const std::vector<std::string>& kernel_files) try {
  const onnx::ModelProto model = load_model(path);
  ModelSummary summary{.producer = model.producer_name(),
                       .operators = operators_in(model, read_kernel_files(kernel_files))};
  if (!model.producer_version().empty()) summary.producer += " " + model.producer_version();
  for (const auto& [domain, version] : opsets_of(model.opset_import())) {
    summary.opsets[domain.empty() ? "ai.onnx" : domain] = version;
  }

  std::unordered_set<std::string> weights;
  for (const onnx::TensorProto& weight : model.graph().initializer()) {
    weights.insert(weight.name());
    const auto dtype = dtype_named(onnx_type_name(weight.data_type()));
    const std::vector<int64_t> shape(weight.dims().begin(), weight.dims().end());
    summary.weight_bytes += dtype && dtype != DType::string
                                ? packed_bytes(*dtype, checked_element_count(shape))
                                : weight.raw_data().size();
  }
  for (const auto& sparse : model.graph().sparse_initializer()) weights.insert(sparse.values().name());
  for (const onnx::ValueInfoProto& input : model.graph().input()) {
    if (!weights.contains(input.name())) summary.inputs.push_back(port_of(input));
  }
  for (const onnx::ValueInfoProto& output : model.graph().output()) {
    summary.outputs.push_back(port_of(output));
  }
  return summary;
} catch (const Error& error) {
  throw error.within("cannot read " + path);
}

NamedTensor read_tensor_proto(const std::string& path) {
  onnx::TensorProto proto;
  if (!proto.ParseFromString(read_file(path)) || !proto.has_data_type()) {
    refuse("{} is not an ONNX tensor", path);
  }
  return {proto.name(), TensorReader(path).take(proto)};
}

}  // namespace ingot
