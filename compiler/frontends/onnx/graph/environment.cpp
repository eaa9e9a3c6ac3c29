#include "compiler/frontends/onnx/graph/environment.hpp"

#include <onnx/onnx_pb.h>

#include <algorithm>

#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot {

void Environment::define(const std::string& name, Datum datum) {
  if (datum.kind == Datum::Kind::tensor) {
    std::string& label = datum.parts[0].builder().graph()[datum.parts[0].id()].name;
    if (label.empty()) label = invocation_.prefix + name;
  }
  if (!data_.emplace(name, std::move(datum)).second) {
    refuse("the tensor {} is defined twice", in_quotes(name));
  }
}

Datum Environment::operator[](const std::string& name) const {
  if (name.empty()) return {};
  for (const Environment* place = this; place != nullptr; place = place->outer_) {
    if (const auto found = place->data_.find(name); found != place->data_.end()) return found->second;
  }
  refuse_malformed(fmt::format("nothing in the graph gives the tensor {}", in_quotes(name)));
}

NodeAttributes Environment::attributes_of(const onnx::NodeProto& node) const {
  NodeAttributes attributes;
  std::set<std::string_view> names;
  for (const onnx::AttributeProto& attribute : node.attribute()) {
    if (attribute.name().starts_with("__")) continue;  // ONNX leaves these to tools, for notes of their own
    if (!names.insert(attribute.name()).second) {
      refuse_malformed(fmt::format("the attribute {} is given twice", in_quotes(attribute.name())));
    }
    if (attribute.ref_attr_name().empty()) {
      attributes.push_back({attribute.name(), &attribute, this});
      continue;
    }
    if (!invocation_.declared.contains(attribute.ref_attr_name())) {
      refuse_malformed(fmt::format("the attribute {} refers to {}, which no enclosing function declares",
                                   in_quotes(attribute.name()), in_quotes(attribute.ref_attr_name())));
    }
    const auto given =
        std::ranges::find(invocation_.attributes, attribute.ref_attr_name(), &NodeAttribute::name);
    if (given != invocation_.attributes.end()) {
      attributes.push_back({attribute.name(), given->proto, given->home});
    }
  }
  return attributes;
}

}  // namespace ingot
