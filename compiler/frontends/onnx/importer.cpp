#include "compiler/frontends/onnx/importer.hpp"

#include <algorithm>
#include <unordered_set>

#include "compiler/frontends/onnx/file/tensor_reader.hpp"
#include "compiler/frontends/onnx/graph/graph_importer.hpp"
#include "compiler/frontends/onnx/graph/input_shapes.hpp"
#include "compiler/frontends/onnx/graph/zero_sizes.hpp"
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

void expose_intermediates(const onnx::GraphProto& proto, const Environment& names, Graph& graph) {
  const auto handles = handles_of(graph);
  for (const onnx::NodeProto* node : in_dependency_order(proto.node())) {
    for (const std::string& name : node->output()) {
      if (!names.defines(name)) continue;  // it is left out, or lies beyond a fork
      const Datum datum = names[name];
      if (datum.kind == Datum::Kind::tensor && !datum.is_present.defined() &&
          datum.tensor().constant() == nullptr && !handles.contains(datum.tensor().id())) {
        graph.outputs.push_back({name, datum.tensor().id(), datum.coding});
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
      graph.outputs.push_back({output.name(), datum.tensor().id(), datum.coding});
    }
  }
}

/// A model that is loaded and checked. It can be imported more than once.
class LoadedModel {
 public:
  LoadedModel(const std::string& path, const ImportOptions& options, const KernelFiles& kernels)
      : model_(load_model(path)), options_(options), kernels_(kernels), tensors_(path) {
    onnx::GraphProto& proto = *model_.mutable_graph();
    require_known_opset(opsets_);
    check_expansion(proto, functions_);
    refuse_unsupported_operators(model_, kernels);

    for (onnx::TensorProto& weight : *proto.mutable_initializer()) {
      if (!options.bound_inputs.contains(weight.name()))
        weights_.emplace_back(weight.name(), tensors_.take(weight));
    }
    for (const onnx::SparseTensorProto& weight : proto.sparse_initializer()) {
      const std::string& name = weight.values().name();
      if (!options.bound_inputs.contains(name)) weights_.emplace_back(name, tensors_.read(weight));
    }
  }

  Graph import(ZeroSizes& zero_sizes, ImportLog* log, std::optional<Corner> corner = {}) const {
    const onnx::GraphProto& proto = model_.graph();
    if (log != nullptr) *log = {};
    Graph graph;
    Builder builder(graph);
    Strings strings;
    const Invocation invocation{opsets_};
    Environment names(invocation);
    for (const auto& [name, weight] : weights_) names.define(name, strings.constant(builder, weight));
    declare_inputs(proto, options_, InputShapes(proto, options_), builder, strings, names);
    if (corner) move_inputs_to(*corner, graph);
    const Data outputs = GraphImporter(builder, tensors_, functions_, strings, kernels_, zero_sizes, log)
                             .import_main(proto, names);
    if (options_.exposes_intermediates) expose_intermediates(proto, names, graph);
    declare_outputs(proto, outputs, graph);
    if (std::ranges::any_of(graph.inputs, &Port::is_string) ||
        std::ranges::any_of(graph.outputs, &Port::is_string)) {
      graph.strings = strings.table();
    }
    return graph;
  }

  [[nodiscard]] bool can_run_at(Corner corner) const try {
    ZeroSizes zero_sizes;
    return can_pass_its_checks(import(zero_sizes, nullptr, corner));
  } catch (const Error&) {
    return false;
  }

 private:
  onnx::ModelProto model_;
  const ImportOptions& options_;
  const KernelFiles& kernels_;
  Opsets opsets_ = opsets_of(model_.opset_import());
  Functions functions_{model_};
  TensorReader tensors_;
  std::vector<std::pair<std::string, Tensor>> weights_;
};

}  // namespace

Graph import_model(const std::string& path, const ImportOptions& options, const KernelFiles& kernels,
                   ImportLog* log) {
  const LoadedModel model(path, options, kernels);
  ZeroSizes zero_sizes;
  for (;;) {
    Graph graph = model.import(zero_sizes, log);
    if (!zero_sizes.admit([&](Corner corner) { return model.can_run_at(corner); })) return graph;
  }
}

}  // namespace ingot
