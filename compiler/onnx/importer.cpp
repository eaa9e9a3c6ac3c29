#include "compiler/onnx/importer.hpp"

#include <algorithm>
#include <unordered_set>

#include "compiler/graph/external_function.hpp"
#include "compiler/onnx/graph_importer.hpp"
#include "compiler/onnx/model_inputs.hpp"
#include "compiler/onnx/narrow_weights.hpp"
#include "compiler/onnx/node_order.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

void refuse_unsupported_operators(const onnx::ModelProto& model, const KernelFiles& kernels) {
  std::vector<ModelSummary::Operator> missing = operators_in(model, kernels);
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
  throw Error(message,
              fmt::format("define {} in a kernel file and pass --kernels FILE (docs/custom-operators.md)",
                          missing.size() == 1 ? "it" : "them"));
}

void expose_intermediates(const onnx::GraphProto& proto, const Environment& names, Graph& graph) {
  const auto handles = handles_of(graph);
  for (const onnx::NodeProto* node : in_dependency_order(proto.node())) {
    for (const std::string& name : node->output()) {
      if (!names.defines(name)) continue;  // it is left out, or lies beyond a fork
      const Datum datum = names[name];
      if (datum.kind == Datum::Kind::tensor && !datum.is_present.defined() &&
          datum.tensor().constant() == nullptr && !handles.contains(datum.tensor().id())) {
        graph.outputs.push_back({name, datum.tensor().id(), datum.holds_strings});
      }
    }
  }
}

void declare_outputs(const onnx::GraphProto& proto, const Data& outputs, Graph& graph) {
  if (outputs.empty()) refuse("the model has no outputs");
  std::unordered_set<std::string> seen;
  for (const Port& exposed : graph.outputs) seen.insert(exposed.name);
  for (size_t position = 0; const onnx::ValueInfoProto& output : proto.output()) {
    const Datum& datum = outputs[position++];
    if (datum.kind != Datum::Kind::tensor || datum.is_present.defined() ||
        output.type().has_optional_type()) {
      throw Error(fmt::format("output {}: only tensors can be a model's outputs", in_quotes(output.name())),
                  "end a sequence with ConcatFromSequence, and an optional with OptionalGetElement");
    }
    if (seen.insert(output.name()).second) {
      graph.outputs.push_back({output.name(), datum.tensor().id(), datum.holds_strings});
    }
  }
}

}  // namespace

Graph import_model(const std::string& path, const ImportOptions& options, const KernelFiles& kernels,
                   ImportLog* log) {
  onnx::ModelProto model = load_model(path);
  onnx::GraphProto& proto = *model.mutable_graph();
  const Opsets opsets = opsets_of(model.opset_import());
  const Functions functions(model);
  require_known_opset(opsets);
  check_expansion(proto, functions);
  refuse_unsupported_operators(model, kernels);

  Graph graph;
  Builder builder(graph);
  const TensorReader tensors(path);
  widen_narrow_weights(proto, tensors);
  Strings strings;
  const Invocation invocation{opsets};
  Environment names(invocation);
  for (onnx::TensorProto& weight : *proto.mutable_initializer()) {
    if (!options.bound_inputs.contains(weight.name())) {
      names.define(weight.name(), strings.constant(builder, tensors.take(weight)));
    }
  }
  for (const onnx::SparseTensorProto& weight : proto.sparse_initializer()) {
    if (!options.bound_inputs.contains(weight.values().name())) {
      names.define(weight.values().name(), strings.constant(builder, tensors.read(weight)));
    }
  }
  declare_inputs(proto, options, builder, strings, names);
  const Data outputs =
      GraphImporter(builder, tensors, functions, strings, kernels, log).import_main(proto, names);
  if (options.exposes_intermediates) expose_intermediates(proto, names, graph);
  declare_outputs(proto, outputs, graph);
  if (std::ranges::any_of(graph.inputs, &Port::is_string) ||
      std::ranges::any_of(graph.outputs, &Port::is_string)) {
    graph.strings = strings.table();
  }
  return graph;
}

}  // namespace ingot
