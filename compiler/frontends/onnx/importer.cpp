#include "compiler/frontends/onnx/importer.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "compiler/frontends/onnx/file/declarations.hpp"
#include "compiler/frontends/onnx/file/tensor_reader.hpp"
#include "compiler/frontends/onnx/graph/graph_importer.hpp"
#include "compiler/frontends/onnx/graph/input_shapes.hpp"
#include "compiler/frontends/onnx/graph/model_inputs.hpp"
#include "compiler/frontends/onnx/graph/model_outputs.hpp"
#include "compiler/frontends/onnx/graph/zero_sizes.hpp"
#include "compiler/frontends/onnx/import_log.hpp"
#include "compiler/ir/graph/external_function.hpp"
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
      if (datum.kind == Datum::Kind::tensor && !datum.is_present.defined() &&
          datum.tensor().constant() == nullptr && !handles.contains(datum.tensor().id())) {
        outputs.add(name, datum);
      }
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

    widen_narrow_weights(proto, tensors_);
    options_.overridable.merge(inputs_with_small_defaults(model_));
    for (onnx::TensorProto& weight : *proto.mutable_initializer()) {
      if (!options.bound_inputs.contains(weight.name())) add_weight(weight.name(), tensors_.take(weight));
    }
    for (const onnx::SparseTensorProto& weight : proto.sparse_initializer()) {
      const std::string& name = weight.values().name();
      if (!options.bound_inputs.contains(name)) add_weight(name, tensors_.read(weight));
    }
  }

  ImportedModel import(ZeroSizes& zero_sizes, ImportLog* log, std::optional<Corner> corner = {}) const {
    const onnx::GraphProto& proto = model_.graph();
    if (log != nullptr) *log = {};
    Graph graph;
    Builder builder(graph);
    Strings strings;
    const Invocation invocation{opsets_};
    Environment names(invocation);
    for (const auto& [name, weight] : weights_) names.define(name, strings.constant(builder, weight));
    CallerView view =
        declare_inputs(model_, options_, InputShapes(proto, options_), defaults_, builder, strings, names);
    view.interface.metadata = metadata_of(model_);
    if (corner) move_inputs_to(*corner, graph);
    GraphImporter importer(builder, tensors_, functions_, strings, kernels_, zero_sizes, log);
    importer.declared_ranks().add(proto);
    const Data outputs = importer.import_main(proto, names);
    if (outputs.empty()) refuse("the model has no outputs");
    ModelOutputs declared(proto, builder, view.interface);
    if (options_.exposes_intermediates) expose_intermediates(proto, names, declared, graph);
    for (int position = 0; const Datum& output : outputs)
      declared.add(proto.output(position++).name(), output);
    if (std::ranges::any_of(graph.inputs, &Port::is_string) ||
        std::ranges::any_of(graph.outputs, &Port::is_string)) {
      graph.strings = strings.table();
    }
    return {std::move(graph), std::move(view)};
  }

  [[nodiscard]] bool can_run_at(Corner corner) const try {
    ZeroSizes zero_sizes;
    return can_pass_its_checks(import(zero_sizes, nullptr, corner).graph);
  } catch (const Error&) {
    return false;
  }

 private:
  void add_weight(const std::string& name, Tensor weight) {
    if (options_.overridable.contains(name)) {
      defaults_.emplace(name, std::move(weight));
    } else {
      weights_.emplace_back(name, std::move(weight));
    }
  }

  onnx::ModelProto model_;
  ImportOptions options_;
  const KernelFiles& kernels_;
  Opsets opsets_ = opsets_of(model_.opset_import());
  Functions functions_{model_};
  TensorReader tensors_;
  std::vector<std::pair<std::string, Tensor>> weights_;
  std::map<std::string, Tensor> defaults_;
};

}  // namespace

ImportedModel import_model(const std::string& path, const ImportOptions& options, const KernelFiles& kernels,
                           ImportLog* log) {
  const LoadedModel model(path, options, kernels);
  ZeroSizes zero_sizes;
  for (;;) {
    ImportedModel imported = model.import(zero_sizes, log);
    if (!zero_sizes.admit([&](Corner corner) { return model.can_run_at(corner); })) return imported;
  }
}

}  // namespace ingot
