#include "compiler/frontends/onnx/loaded_model.hpp"

#include <algorithm>
#include <map>
#include <unordered_set>
#include <utility>

#include "compiler/frontends/onnx/file/declarations.hpp"
#include "compiler/frontends/onnx/file/pruning.hpp"
#include "compiler/frontends/onnx/graph/graph_importer.hpp"
#include "compiler/frontends/onnx/graph/input_ranks.hpp"
#include "compiler/frontends/onnx/graph/model_inputs.hpp"
#include "compiler/frontends/onnx/graph/model_outputs.hpp"
#include "compiler/frontends/onnx/import_log.hpp"
#include "compiler/ir/graph/external_function.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

/// ONNX Runtime's highest level of optimisation lays tensors out for the machine that it runs on.
bool is_for_one_machine(const ModelSummary::Operator& entry) {
  return entry.name.starts_with("com.microsoft.nchwc.") || entry.name.starts_with("com.microsoft.Nhwc") ||
         entry.name.starts_with("com.ms.internal.nhwc.") || entry.name == "com.microsoft.QLinearConv";
}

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
  if (std::ranges::any_of(missing, is_for_one_machine)) {
    throw Error(message,
                "ONNX Runtime laid this file out for one machine; compile the original, or save it with "
                "graph_optimization_level = ORT_ENABLE_EXTENDED (in its transformers optimizer, with "
                "--disable_nhwc_conv)");
  }
  throw Error(
      message,
      fmt::format("define {} in a kernel file and pass --kernels FILE (docs/guide/custom-operators.md)",
                  missing.size() == 1 ? "it" : "them"));
}

void expose_intermediates(const onnx::GraphProto& proto, const Environment& names, ModelOutputs& outputs,
                          const Graph& graph) {
  const auto handles = handles_of(graph);
  for (const onnx::NodeProto* node : in_dependency_order(proto.node())) {
    for (const std::string& name : node->output()) {
      if (!names.defines(name)) continue;  // it is left out, or lies beyond a fork
      const Datum datum = names[name];
      if (datum.kind == Datum::Kind::tensor && datum.keys.empty() && !datum.is_present.defined() &&
          datum.tensor().constant() == nullptr && !handles.contains(datum.tensor().id())) {
        outputs.add(name, datum);
      }
    }
  }
}

}  // namespace

LoadedModel::LoadedModel(const std::string& path, const ImportOptions& options, const KernelFiles& kernels)
    : model_(load_model(path)), options_(options), kernels_(kernels), tensors_(path) {
  onnx::GraphProto& proto = *model_.mutable_graph();
  for (onnx::TensorProto& weight : *proto.mutable_initializer()) {
    if (!options.bound_inputs.contains(weight.name()))
      weights_.emplace_back(weight.name(), tensors_.take(weight));
  }
  for (const onnx::SparseTensorProto& weight : proto.sparse_initializer()) {
    const std::string& name = weight.values().name();
    if (!options.bound_inputs.contains(name)) weights_.emplace_back(name, tensors_.read(weight));
  }
  infer_missing_ranks();
}

std::vector<std::string> LoadedModel::check_and_prune() {
  require_known_opset(opsets_);
  check_input_flags(model_.graph(), options_);
  std::vector<std::string> unused;
  if (!options_.only_outputs.empty()) unused = keep_only(*model_.mutable_graph(), options_.only_outputs);
  check_expansion(model_.graph(), functions_);
  refuse_unsupported_operators(model_, kernels_);
  return unused;
}

void LoadedModel::infer_missing_ranks() {
  const std::unordered_set<std::string> weights = weight_names(model_.graph());
  std::vector<std::string> inputs;
  for (const onnx::ValueInfoProto& input : model_.graph().input()) {
    if (shapes_.lacks_rank(input) && !weights.contains(input.name())) inputs.push_back(input.name());
  }
  const auto trial = [&](const InputShapes& shapes, const Body& body, Graph& graph) {
    ZeroSizes zero_sizes;
    Builder builder(graph);
    Environment names(invocation_);
    CallerView view;
    Ints ranks;
    for (const Datum& output : import_body(body, {shapes, {}, zero_sizes}, builder, names, view)) {
      ranks.push_back(output.kind == Datum::Kind::tensor ? output.parts[0].rank() : -1);
    }
    return ranks;
  };
  infer_ranks(model_.graph(), inputs, trial, shapes_);
}

ImportedGraph LoadedModel::import(const Assumptions& assumptions, ImportLog* log) const {
  const InputShapes shapes = shapes_.assuming(assumptions.hints);
  ZeroSizes zero_sizes;
  const Attempt attempt{shapes, assumptions.overridable, zero_sizes, log};
  for (;;) {
    ImportedGraph imported = import_whole(attempt);
    if (!zero_sizes.admit([&](Corner corner) { return can_run_at(corner, attempt); })) return imported;
  }
}

Data LoadedModel::import_body(const Body& body, const Attempt& attempt, Builder& graph, Environment& names,
                              CallerView& view) const {
  std::map<std::string, Tensor> defaults;
  for (const auto& [name, weight] : weights_) {
    if (!attempt.overridable.contains(name) || !defaults.emplace(name, weight).second) {
      names.define(name, strings_.constant(graph, weight));
    }
  }
  view = declare_inputs(model_, options_, attempt.shapes, defaults, graph, strings_, names);
  if (attempt.corner) move_inputs_to(*attempt.corner, graph.graph());
  GraphImporter importer(graph, tensors_, functions_, strings_, kernels_, attempt.zero_sizes, attempt.log);
  importer.declared_ranks().add(model_.graph());
  return importer.import_main(body, names);
}

ImportedGraph LoadedModel::import_whole(const Attempt& attempt) const {
  const onnx::GraphProto& proto = model_.graph();
  if (attempt.log != nullptr) *attempt.log = {};
  ImportedGraph imported;
  auto& [graph, view] = imported;
  Builder builder(graph);
  Environment names(invocation_);
  const Data outputs = import_body(body_of_graph(proto), attempt, builder, names, view);
  if (outputs.empty()) refuse("the model has no outputs");
  ModelOutputs declared(proto, builder, view.interface);
  if (options_.exposes_intermediates) expose_intermediates(proto, names, declared, graph);
  for (int position = 0; const Datum& output : outputs) declared.add(proto.output(position++).name(), output);
  view.interface.metadata = metadata_of(model_);
  view.interface.unused_inputs = unused_inputs_;
  if (std::ranges::any_of(graph.inputs, &Port::is_string) ||
      std::ranges::any_of(graph.outputs, &Port::is_string) || calls_text_library(graph)) {
    graph.strings = strings_.table();
  }
  return imported;
}

bool LoadedModel::can_run_at(Corner corner, const Attempt& attempt) const try {
  ZeroSizes zero_sizes;
  return can_pass_its_checks(
      import_whole({attempt.shapes, attempt.overridable, zero_sizes, nullptr, corner}).graph);
} catch (const Error&) {
  return false;
}

}  // namespace ingot
