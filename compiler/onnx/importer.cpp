#include "compiler/onnx/importer.hpp"

#include <algorithm>
#include <unordered_set>

#include "compiler/onnx/model_inputs.hpp"
#include "compiler/onnx/node_order.hpp"
#include "compiler/onnx/operator.hpp"
#include "compiler/onnx/proto_file.hpp"
#include "compiler/onnx/tensor_reader.hpp"
#include "compiler/ops/elementwise.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

constexpr int64_t oldest_opset = 7;
constexpr int64_t newest_opset = 29;

void refuse_unsupported_operators(const onnx::ModelProto& model) {
  std::vector<ModelSummary::Operator> missing = operators_in(model);
  std::erase_if(missing, [](const auto& entry) { return entry.supported; });
  if (missing.empty()) return;
  size_t width = 0;
  for (const auto& entry : missing) width = std::max(width, entry.name.size());
  std::string message = fmt::format("{} {} not supported", counted(missing.size(), "operator"),
                                    missing.size() == 1 ? "is" : "are");
  for (const auto& entry : missing) {
    message += fmt::format("\n  {:{}}  {}, {}{}", entry.name, width, counted(entry.count, "node"),
                           entry.count == 1 ? "" : "first ", in_quotes(entry.first_node));
  }
  throw Error(message, "docs/operators.md lists those that are");
}

class Importer {
 public:
  Importer(const std::string& path, Graph& graph)
      : model_(load_model(path)), opsets_(opsets_of(model_)), tensors_(path), graph_(graph) {}

  void run(const ImportOptions& options) {
    if (const auto opset = opsets_.find("");
        opset != opsets_.end() && (opset->second < oldest_opset || opset->second > newest_opset)) {
      throw Error(fmt::format("the model uses opset {}, but Ingot reads {} to {}", opset->second,
                              oldest_opset, newest_opset),
                  "convert it with onnx.version_converter, or export it again");
    }
    refuse_unsupported_operators(model_);
    onnx::GraphProto& proto = *model_.mutable_graph();
    for (onnx::TensorProto& weight : *proto.mutable_initializer())
      define(weight.name(), graph_.constant(tensors_.take(weight)));
    declare_inputs(proto, options, graph_, values_);
    for (const onnx::NodeProto* node : in_dependency_order(proto.node())) {
      try {
        import_node(*node);
      } catch (const Error& error) {
        throw error.within(fmt::format("{} node {}", node->op_type(), in_quotes(node_name(*node))));
      }
    }
    declare_outputs(proto);
  }

 private:
  [[nodiscard]] Value value_named(const std::string& name) const {
    const auto found = values_.find(name);
    if (found == values_.end()) refuse("nothing in the graph gives the tensor {}", in_quotes(name));
    return found->second;
  }

  void define(const std::string& name, Value value) {
    if (!values_.emplace(name, value).second) refuse("the tensor {} is defined twice", in_quotes(name));
    std::string& label = graph_.graph()[value.id()].name;
    if (label.empty()) label = name;
  }

  void import_node(const onnx::NodeProto& proto) {
    const auto opset = opsets_.find(domain_of(proto));
    if (opset == opsets_.end())
      refuse("the model imports no opset for the domain {}", in_quotes(proto.domain()));
    graph_.set_origin(graph_.graph().origins.size());
    graph_.graph().origins.push_back(node_name(proto));

    const Operator& importer = *find_operator(operator_name(proto));
    std::optional<DType> half;
    Values inputs;
    for (const std::string& name : proto.input()) {
      Value input = name.empty() ? Value() : value_named(name);
      if (input.defined() && is_half(input.dtype()) && importer.halves() == Halves::widen) {
        half = half.value_or(input.dtype());
        input = cast(DType::float32, input);
      }
      inputs.push_back(input);
    }
    NodeAttributes attributes;
    for (const onnx::AttributeProto& attribute : proto.attribute())
      attributes.push_back({attribute.name(), &attribute});
    OnnxNode node(proto, opset->second, std::move(inputs), std::move(attributes), graph_, tensors_);
    const Values outputs = importer.import(node);
    for (size_t position = 0; position < node.output_count(); ++position) {
      if (!node.has_output(position)) continue;
      if (position >= outputs.size() || !outputs[position].defined()) refuse("it has no output {}", position);
      const Value output = outputs[position];
      define(proto.output(static_cast<int>(position)),
             half && output.dtype() == DType::float32 ? cast(*half, output) : output);
    }
  }

  void declare_outputs(const onnx::GraphProto& proto) {
    std::unordered_set<std::string> seen;
    for (const onnx::ValueInfoProto& output : proto.output()) {
      if (seen.insert(output.name()).second)
        graph_.graph().outputs.push_back({output.name(), value_named(output.name()).id()});
    }
    if (seen.empty()) refuse("the model has no outputs");
  }

  onnx::ModelProto model_;
  std::map<std::string, int64_t> opsets_;
  TensorReader tensors_;
  Builder graph_;
  std::unordered_map<std::string, Value> values_;
};

}  // namespace

Graph import_model(const std::string& path, const ImportOptions& options) {
  Graph graph;
  Importer(path, graph).run(options);
  return graph;
}

}  // namespace ingot
