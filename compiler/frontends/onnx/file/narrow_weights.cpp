#include "compiler/frontends/onnx/file/tensor_reader.hpp"

#include <algorithm>
#include <unordered_set>

#include "compiler/frontends/onnx/file/proto_file.hpp"
#include "compiler/ir/expr/scalar.hpp"

namespace ingot {
namespace {

using Names = std::unordered_set<std::string>;

/// 0 for every other type.
int narrow_bits(const onnx::TensorProto& weight) {
  const std::string type = onnx_type_name(weight.data_type());
  if (type == "int4" || type == "uint4") return 4;
  return type == "int2" || type == "uint2" ? 2 : 0;
}

void add_other_uses(const onnx::GraphProto& graph, Names& names) {
  for (const onnx::ValueInfoProto& output : graph.output()) names.insert(output.name());
  for (const onnx::NodeProto& node : graph.node()) {
    const std::string name = operator_name(node);
    if (name == "DequantizeLinear" || name == "com.microsoft.DequantizeLinear" ||
        name == "com.microsoft.GatherBlockQuantized") {
      continue;
    }
    names.insert(node.input().begin(), node.input().end());
    for (const onnx::AttributeProto& attribute : node.attribute()) {
      if (attribute.has_g()) add_other_uses(attribute.g(), names);
    }
  }
}

void widen(onnx::TensorProto& weight, const TensorReader& tensors) {
  const int bits = narrow_bits(weight);
  const int per_byte = 8 / bits;
  const int sign = onnx_type_name(weight.data_type()).starts_with('u') ? 0 : 1 << (bits - 1);
  const std::vector<int64_t> shape(weight.dims().begin(), weight.dims().end());
  const int64_t count = checked_element_count(shape);

  onnx::TensorProto wide;
  wide.set_name(weight.name());
  wide.set_data_type(onnx::TensorProto::INT8);
  wide.mutable_dims()->Swap(weight.mutable_dims());
  weight.set_data_type(onnx::TensorProto::UINT8);
  weight.add_dims(ceil_div(count, per_byte));
  const Tensor stored = tensors.take(weight);
  const auto bytes = stored.elements<uint8_t>();

  std::string& codes = *wide.mutable_raw_data();
  codes.resize(count);
  for (int64_t i = 0; i < count; ++i) {
    const int code = bytes[i / per_byte] >> (i % per_byte * bits) & ((1 << bits) - 1);
    codes[i] = static_cast<char>((code ^ sign) - sign);
  }
  weight = std::move(wide);
}

}  // namespace

void widen_narrow_weights(onnx::GraphProto& graph, const TensorReader& tensors) {
  if (std::ranges::none_of(graph.initializer(), narrow_bits)) return;
  Names used_otherwise;
  add_other_uses(graph, used_otherwise);
  for (onnx::TensorProto& weight : *graph.mutable_initializer()) {
    if (narrow_bits(weight) != 0 && !used_otherwise.contains(weight.name())) widen(weight, tensors);
  }
}

}  // namespace ingot
