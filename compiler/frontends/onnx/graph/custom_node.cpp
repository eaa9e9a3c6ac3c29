#include "compiler/frontends/onnx/graph/custom_node.hpp"

#include <onnx/onnx_pb.h>

#include "compiler/support/text.hpp"

namespace ingot {
namespace {

Attribute value_of(const NodeAttribute& attribute) {
  const onnx::AttributeProto& proto = *attribute.proto;
  switch (proto.type()) {
    case onnx::AttributeProto::INT: return proto.i();
    case onnx::AttributeProto::FLOAT: return proto.f();
    case onnx::AttributeProto::STRING: return proto.s();
    case onnx::AttributeProto::INTS: return Ints(proto.ints().begin(), proto.ints().end());
    case onnx::AttributeProto::FLOATS:
      return std::vector<float>(proto.floats().begin(), proto.floats().end());
    default:
      refuse("the attribute {} is {}, which a custom operator cannot take", in_quotes(attribute.name),
             onnx::AttributeProto::AttributeType_Name(proto.type()));
  }
}

}  // namespace

Data apply_custom(const KernelFiles& kernels, const std::string& name, const Data& inputs,
                  const NodeAttributes& attributes, Builder& graph) {
  CustomNode node;
  for (const Datum& input : inputs) {
    if (input.holds_strings) refuse("a custom operator cannot take strings");
    node.inputs.push_back(input.kind == Datum::Kind::none ? Value() : input.tensor());
  }
  for (const NodeAttribute& attribute : attributes)
    node.attributes.emplace(attribute.name, value_of(attribute));
  Data outputs;
  for (const Value output : kernels.apply(name, graph, node)) outputs.push_back(Datum::of(output));
  return outputs;
}

}  // namespace ingot
