#include "compiler/frontends/onnx/import_log.hpp"

#include <algorithm>
#include <exception>

#include "compiler/frontends/onnx/file/proto_file.hpp"
#include "compiler/ir/expr/print.hpp"

namespace ingot {
namespace {

void list_subgraph_nodes(const onnx::NodeProto& owner, const std::string& prefix,
                         std::vector<std::string>& names) {
  for (const onnx::AttributeProto& attribute : owner.attribute()) {
    for (const onnx::NodeProto& node : attribute.g().node()) {
      names.push_back(prefix + node_name(node));
      list_subgraph_nodes(node, prefix, names);
    }
  }
}

/// Such as "[batch, 4]", if the builder knows every element.
std::optional<std::string> formulas_of(Value value) {
  const auto count = element_count(value.shape()).as_integer();
  if (!count) return std::nullopt;
  Exprs elements;
  for (int64_t position = 0; position < *count; ++position) {
    const auto known = value.builder().known_element(value.id(), position);
    if (!known) return std::nullopt;
    elements.push_back(as_size_formula(*known).value_or(*known));
  }
  return "[" + to_text(elements) + "]";
}

void describe_result(const Values& results, ValueId first_value, ImportedNode& node) {
  if (results.empty()) return;
  if (std::ranges::all_of(results, [](Value value) { return value.constant() != nullptr; })) {
    node.result = ImportedNode::Result::constant;
  } else if (const auto formulas = results.size() == 1 ? formulas_of(results[0]) : std::nullopt) {
    node.result = ImportedNode::Result::sizes;
    node.formulas = *formulas;
  } else if (std::ranges::all_of(results, [&](Value value) { return value.id() < first_value; })) {
    node.result = ImportedNode::Result::passed_on;
  }
}

}  // namespace

ImportLog::Attempt::Attempt(ImportLog* log, const Graph& graph)
    : log_(log),
      graph_(graph),
      first_origin_(graph.origins.size()),
      first_value_(std::ssize(graph.values)),
      exceptions_(std::uncaught_exceptions()) {}

ImportLog::Attempt::~Attempt() {
  if (log_ != nullptr && std::uncaught_exceptions() > exceptions_) log_->forget_from(first_origin_);
}

void ImportLog::add(const Attempt& attempt, const onnx::NodeProto& proto, const std::string& prefix,
                    const Data& outputs) {
  ImportedNode& node = nodes_.emplace_back(
      ImportedNode{attempt.first_origin_, attempt.graph_.origins.size(), proto.op_type()});
  for (const std::string& name : proto.output()) {
    if (!name.empty()) node.outputs.push_back(prefix + name);
  }
  list_subgraph_nodes(proto, prefix, node.subgraph_nodes);
  Values results;
  for (const Datum& output : outputs) results.insert(results.end(), output.parts.begin(), output.parts.end());
  describe_result(results, attempt.first_value_, node);
}

void ImportLog::enter(const onnx::GraphProto& subgraph, const Builder& builder) {
  Draft& draft = drafts_[&subgraph];
  if (draft.owner == builder.origin()) forget_from(draft.first_origin);
  draft = {builder.origin(), builder.graph().origins.size()};
}

void ImportLog::forget_from(size_t origin) {
  while (!nodes_.empty() && nodes_.back().origin >= origin) nodes_.pop_back();
}

}  // namespace ingot
