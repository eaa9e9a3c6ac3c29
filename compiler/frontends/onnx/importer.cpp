#include "compiler/frontends/onnx/importer.hpp"

#include <algorithm>
#include <unordered_set>

#include "compiler/frontends/onnx/file/pruning.hpp"
#include "compiler/frontends/onnx/file/tensor_reader.hpp"
#include "compiler/frontends/onnx/graph/graph_importer.hpp"
#include "compiler/frontends/onnx/graph/input_ranks.hpp"
#include "compiler/frontends/onnx/graph/input_shapes.hpp"
#include "compiler/frontends/onnx/graph/zero_sizes.hpp"
#include "compiler/frontends/onnx/import_log.hpp"
#include "compiler/frontends/onnx/values/any_rank.hpp"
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
    Datum datum = outputs[position++];
    Expr rank;
    if (datum.kind == Datum::Kind::any_rank) {
      const Values parts = any_rank_parts(datum.parts[0].builder(), datum, form_of(datum));
      datum = Datum::of(parts[0], datum.coding);
      rank = parts[1].dim(0);
    }
    if (datum.kind != Datum::Kind::tensor || datum.is_present.defined() ||
        output.type().has_optional_type()) {
      throw Error(fmt::format("output {}: only tensors can be a model's outputs", in_quotes(output.name())),
                  "end a sequence with ConcatFromSequence, and an optional with OptionalGetElement");
    }
    if (seen.insert(output.name()).second) {
      graph.outputs.push_back({output.name(), datum.tensor().id(), datum.coding, rank});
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
    shapes_.emplace(proto, options);
    if (!options.only_outputs.empty()) keep_only(proto, options.only_outputs);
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
    infer_missing_ranks();
  }

  [[nodiscard]] const NamedAxes& named_axes() const { return shapes_->named_axes(); }

  Graph import(const SizeHints& hints, ImportLog* log) const {
    const InputShapes shapes = shapes_->assuming(hints);
    ZeroSizes zero_sizes;
    for (;;) {
      Graph graph = import({shapes, zero_sizes, log});
      if (!zero_sizes.admit([&](Corner corner) { return can_run_at(shapes, corner); })) return graph;
    }
  }

 private:
  struct Setting {
    const InputShapes& shapes;
    ZeroSizes& zero_sizes;
    ImportLog* log = nullptr;
    std::optional<Corner> corner;
  };

  Data import_body(const Body& body, const Setting& setting, Builder& builder, Environment& names) const {
    for (const auto& [name, weight] : weights_) names.define(name, strings_.constant(builder, weight));
    declare_inputs(model_.graph(), options_, setting.shapes, builder, strings_, names);
    if (setting.corner) move_inputs_to(*setting.corner, builder.graph());
    return GraphImporter(builder, tensors_, functions_, strings_, kernels_, setting.zero_sizes, setting.log)
        .import_main(body, names);
  }

  Graph import(const Setting& setting) const {
    const onnx::GraphProto& proto = model_.graph();
    if (setting.log != nullptr) *setting.log = {};
    Graph graph;
    Builder builder(graph);
    Environment names(invocation_);
    const Data outputs = import_body(body_of_graph(proto), setting, builder, names);
    if (options_.exposes_intermediates) expose_intermediates(proto, names, graph);
    declare_outputs(proto, outputs, graph);
    if (std::ranges::any_of(graph.inputs, &Port::is_string) ||
        std::ranges::any_of(graph.outputs, &Port::is_string) || calls_text_library(graph)) {
      graph.strings = strings_.table();
    }
    return graph;
  }

  [[nodiscard]] bool can_run_at(const InputShapes& shapes, Corner corner) const try {
    ZeroSizes zero_sizes;
    return can_pass_its_checks(import({shapes, zero_sizes, nullptr, corner}));
  } catch (const Error&) {
    return false;
  }

  void infer_missing_ranks() {
    std::vector<std::string> inputs;
    for (const onnx::ValueInfoProto& input : model_.graph().input()) {
      if (shapes_->lacks_rank(input) && std::ranges::count(weights_, input.name(), &Weight::first) == 0) {
        inputs.push_back(input.name());
      }
    }
    const auto trial = [&](const InputShapes& shapes, const Body& body, Graph& graph) {
      ZeroSizes zero_sizes;
      Builder builder(graph);
      Environment names(invocation_);
      Ints ranks;
      for (const Datum& output : import_body(body, {shapes, zero_sizes}, builder, names)) {
        ranks.push_back(output.kind == Datum::Kind::tensor ? output.parts[0].rank() : -1);
      }
      return ranks;
    };
    infer_ranks(model_.graph(), inputs, trial, *shapes_);
  }

  using Weight = std::pair<std::string, Tensor>;

  onnx::ModelProto model_;
  const ImportOptions& options_;
  const KernelFiles& kernels_;
  Opsets opsets_ = opsets_of(model_.opset_import());
  Functions functions_{model_};
  TensorReader tensors_;
  Invocation invocation_{opsets_};
  std::optional<InputShapes> shapes_;
  std::vector<Weight> weights_;
  mutable Strings strings_;  ///< all imports number them alike
};

/// Whether a run depends on those before it, so that two versions cannot take turns.
bool remembers(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const Node& node) {
    return has_state(node) || (node.is<primitive::Draw>() && node.as<primitive::Draw>()->seed);
  });
}

std::vector<Graph> import_versions(const LoadedModel& model, ImportLog* log) {
  std::vector<Graph> versions;
  const auto add_in_front = [&](const SizeHints& hints) {
    versions.insert(versions.begin(), model.import(hints, log));
  };
  const SizeHints all = all_hints(model.named_axes());
  try {
    add_in_front({});
  } catch (const Error&) {
    // A rank or a list's length may be known only if like-named sizes are equal. Each run then checks that.
    if (all.empty()) throw;
    add_in_front(all);
    return versions;
  }
  const SizeHints useful = all.empty() ? all : useful_hints(versions.back(), model.named_axes());
  if (useful.empty() || remembers(versions.back())) return versions;
  try {
    add_in_front(useful);
    if (versions.back().strings) versions.back().strings = versions.front().strings;
  } catch (const Error&) {  // the operators rule the hints out
    versions.clear();
    add_in_front({});
  }
  return versions;
}

}  // namespace

ImportedModel import_model(const std::string& path, const ImportOptions& options, const KernelFiles& kernels,
                           ImportLog* log) {
  const LoadedModel model(path, options, kernels);
  ImportedModel imported{import_versions(model, log)};
  for (const NamedAxis& axis : model.named_axes()) imported.dim_names.emplace(axis.size->name, axis.name);
  return imported;
}

}  // namespace ingot
