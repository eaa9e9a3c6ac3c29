#include "compiler/frontends/onnx/file/functions.hpp"

#include <google/protobuf/unknown_field_set.h>

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "compiler/frontends/onnx/file/limits.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

// Fields that ONNX added after 1.12.
constexpr int node_overload_field = 8;
constexpr int function_defaults_field = 11;
constexpr int function_overload_field = 13;

/// The bytes of each string or message in a field. Encoding `message` again finds them whether or not the
/// installed headers know the field.
std::vector<std::string> later_field(const google::protobuf::Message& message, int number) {
  google::protobuf::UnknownFieldSet fields;
  fields.ParseFromString(message.SerializeAsString());
  std::vector<std::string> entries;
  for (int i = 0; i < fields.field_count(); ++i) {
    const auto& field = fields.field(i);
    if (field.number() == number && field.type() == google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED) {
      entries.emplace_back(field.length_delimited());
    }
  }
  return entries;
}

std::string later_string(const google::protobuf::Message& message, int number) {
  const std::vector<std::string> entries = later_field(message, number);
  return entries.empty() ? "" : entries.back();
}

class Expansion {
 public:
  struct Extent {
    int64_t nodes = 0;
    int depth = 0;
  };

  explicit Expansion(const Functions& functions) : functions_(functions) {}

  Extent measure(const NodeProtos& nodes, int level) {
    if (level > deepest_nesting) refuse_nesting();
    Extent extent{nodes.size()};
    const auto include = [&](Extent inner) {
      extent = {extent.nodes + inner.nodes, std::max(extent.depth, inner.depth + 1)};
      if (extent.nodes > most_nodes) refuse_node_count();
    };
    for (const onnx::NodeProto& node : nodes) {
      for (const onnx::AttributeProto& attribute : node.attribute()) {
        if (attribute.has_g()) include(measure(attribute.g().node(), level + 1));
      }
      if (const Function* function = functions_.called_by(node)) include(measure(*function, level + 1));
    }
    if (extent.nodes > most_nodes) refuse_node_count();
    if (extent.depth > deepest_nesting) refuse_nesting();
    return extent;
  }

 private:
  Extent measure(const Function& function, int level) {
    const auto [entry, is_new] = measured_.try_emplace(&function);
    std::optional<Extent>& extent = entry->second;
    if (is_new) extent = measure(function.proto->node(), level);
    if (!extent) refuse("the function {} calls itself", in_quotes(function.proto->name()));
    return *extent;
  }

  const Functions& functions_;
  std::unordered_map<const Function*, std::optional<Extent>> measured_;  ///< empty while it is being measured
};

}  // namespace

Functions::Functions(const onnx::ModelProto& model) {
  const Opsets model_opsets = opsets_of(model.opset_import());
  for (const onnx::FunctionProto& proto : model.functions()) {
    Function function{&proto, opsets_of(proto.opset_import())};
    function.opsets.insert(model_opsets.begin(), model_opsets.end());
    for (const std::string& bytes : later_field(proto, function_defaults_field)) {
      if (!function.defaults.emplace_back().ParseFromString(bytes)) {
        refuse("an attribute of the function {} is damaged", in_quotes(proto.name()));
      }
    }
    Overloads& overloads = by_domain_and_name_[{plain_domain(proto.domain()), proto.name()}];
    if (!overloads.emplace(later_string(proto, function_overload_field), std::move(function)).second) {
      refuse("the function {} is defined twice", in_quotes(proto.name()));
    }
  }
}

const Function* Functions::called_by(const onnx::NodeProto& node) const {
  const auto overloads = by_domain_and_name_.find({plain_domain(node.domain()), node.op_type()});
  if (overloads == by_domain_and_name_.end()) return nullptr;
  const auto found = overloads->second.find(later_string(node, node_overload_field));
  return found == overloads->second.end() ? nullptr : &found->second;
}

void check_expansion(const onnx::GraphProto& graph, const Functions& functions) {
  Expansion(functions).measure(graph.node(), 0);
}

}  // namespace ingot
