#include "compiler/frontends/onnx/file/pruning.hpp"

#include <algorithm>
#include <unordered_set>

#include "compiler/frontends/onnx/file/proto_file.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

using Names = std::unordered_set<std::string>;

const std::string& name_of(const onnx::ValueInfoProto& value) { return value.name(); }
const std::string& name_of(const onnx::TensorProto& weight) { return weight.name(); }
const std::string& name_of(const onnx::SparseTensorProto& weight) { return weight.values().name(); }

bool is_among(const Names& names, const auto& item) { return names.contains(name_of(item)); }
bool is_among(const Names& names, const onnx::NodeProto& node) {
  return std::ranges::any_of(node.output(), [&](const std::string& name) { return names.contains(name); });
}

bool has_any(const Names& names, const auto& list) {
  return std::ranges::any_of(list, [&](const auto& item) { return is_among(names, item); });
}

template <class Item>
void keep(const Names& names, google::protobuf::RepeatedPtrField<Item>& list) {
  list.erase(
      std::remove_if(list.begin(), list.end(), [&](const Item& item) { return !is_among(names, item); }),
      list.end());
}

onnx::ValueInfoProto output_named(const onnx::GraphProto& graph, const std::string& name) {
  const Names names{name};
  for (const auto* declared : {&graph.output(), &graph.value_info(), &graph.input()}) {
    for (const onnx::ValueInfoProto& value : *declared) {
      if (value.name() == name) return value;
    }
  }
  if (name.empty() || !(has_any(names, graph.node()) || has_any(names, graph.initializer()) ||
                        has_any(names, graph.sparse_initializer()))) {
    throw Error(fmt::format("--only-output names {}, but the main graph has no such tensor", in_quotes(name)),
                "its outputs are " +
                    join(graph.output(), ", ", [](const auto& output) { return in_quotes(output.name()); }));
  }
  onnx::ValueInfoProto output;
  output.set_name(name);
  return output;
}

}  // namespace

std::vector<std::string> keep_only(onnx::GraphProto& graph, const std::vector<std::string>& outputs) {
  google::protobuf::RepeatedPtrField<onnx::ValueInfoProto> declared;
  Names needed;
  for (const std::string& name : outputs) {
    if (needed.insert(name).second) *declared.Add() = output_named(graph, name);
  }
  graph.mutable_output()->Swap(&declared);

  std::vector<const onnx::NodeProto*> readers_first = in_dependency_order(graph.node());
  std::ranges::reverse(readers_first);
  for (const onnx::NodeProto* node : readers_first) {
    if (!is_among(needed, *node)) continue;
    for (const std::string_view name : names_used_by(*node)) {
      if (!name.empty()) needed.emplace(name);
    }
  }
  std::vector<std::string> dropped;
  for (const onnx::ValueInfoProto& input : graph.input()) {
    if (!is_among(needed, input)) dropped.push_back(input.name());
  }
  keep(needed, *graph.mutable_node());
  keep(needed, *graph.mutable_initializer());
  keep(needed, *graph.mutable_sparse_initializer());
  keep(needed, *graph.mutable_input());
  return dropped;
}

}  // namespace ingot
