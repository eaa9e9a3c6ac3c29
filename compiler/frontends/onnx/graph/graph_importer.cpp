#include "compiler/frontends/onnx/graph/graph_importer.hpp"

#include <algorithm>

#include "compiler/frontends/onnx/file/limits.hpp"
#include "compiler/frontends/onnx/import_log.hpp"
#include "compiler/frontends/onnx/values/any_rank.hpp"
#include "compiler/frontends/onnx/values/branches.hpp"
#include "compiler/frontends/onnx/values/codes.hpp"
#include "compiler/ir/graph/external_function.hpp"
#include "compiler/ops/core/elementwise.hpp"
#include "compiler/ops/core/free_length.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

/// Adds 1 to a count for as long as it lives.
class Increment {
 public:
  explicit Increment(int& count) : count_(++count) {}
  Increment(const Increment&) = delete;
  Increment& operator=(const Increment&) = delete;
  ~Increment() { --count_; }

 private:
  int& count_;
};

std::string title_of(const onnx::NodeProto& node) {
  return fmt::format("{} node {}", node.op_type(), in_quotes(node_name(node)));
}

void define_outputs(const onnx::NodeProto& node, const Data& outputs, Environment& names) {
  for (size_t position = 0; const std::string& name : node.output()) {
    if (!name.empty() && position >= outputs.size()) {
      refuse_malformed(fmt::format("{} has no output {} ({})", title_of(node), position, in_quotes(name)));
    }
    if (!name.empty()) names.define(name, outputs[position]);
    ++position;
  }
}

/// Whether the operator only hands this input on, and so needs no fork for each of its ranks.
bool passes_any_rank(const onnx::NodeProto& node, ptrdiff_t position) {
  const std::string name = operator_name(node);
  return name == "Identity" || (name == "Loop" && position >= 2);
}

/// Widens 16-bit floats, and gives the type of the first.
std::optional<DType> widen_halves(Values& inputs) {
  std::optional<DType> half;
  for (Value& input : inputs) {
    if (!input.defined() || !is_half(input.dtype())) continue;
    half = half.value_or(input.dtype());
    input = cast(DType::float32, input);
  }
  return half;
}

Data outputs_of(const Operator& ordinary, OnnxNode& node, std::optional<DType> half, Coding coding) {
  const Values values = ordinary.import(node);
  node.refuse_unread();
  Data outputs(node.output_count());
  for (size_t position = 0; position < outputs.size(); ++position) {
    if (!node.has_output(position)) continue;
    if (position >= values.size() || !values[position].defined()) node.refuse_output(position);
    const Value value = values[position];
    outputs[position] =
        Datum::of(half && value.dtype() == DType::float32 ? cast(*half, value) : value, coding);
  }
  return outputs;
}

Attribute value_of(const NodeAttribute& attribute) {
  const onnx::AttributeProto& proto = *attribute.proto;
  switch (proto.type()) {
    case onnx::AttributeProto::INT: return proto.i();
    case onnx::AttributeProto::FLOAT: return proto.f();
    case onnx::AttributeProto::STRING: return proto.s();
    case onnx::AttributeProto::INTS: return Ints(proto.ints().begin(), proto.ints().end());
    case onnx::AttributeProto::FLOATS:
      return std::vector<float>(proto.floats().begin(), proto.floats().end());
    default:
      refuse("the attribute {} is {}, which a custom operator cannot take", in_quotes(attribute.name),
             onnx::AttributeProto::AttributeType_Name(proto.type()));
  }
}

/// The outputs of a node whose operator is defined in a kernel file.
Data apply_custom(const KernelFiles& kernels, const std::string& name, const Data& inputs,
                  const NodeAttributes& attributes, Builder& graph) {
  CustomNode node;
  for (const Datum& input : inputs) {
    if (input.holds_strings()) refuse("a custom operator cannot take strings");
    if (input.coding) refuse("a custom operator cannot take {}", name_of(*input.coding));
    node.inputs.push_back(input.kind == Datum::Kind::none ? Value() : input.tensor());
  }
  for (const NodeAttribute& attribute : attributes)
    node.attributes.emplace(attribute.name, value_of(attribute));
  Data outputs;
  for (const Value output : kernels.apply(name, graph, node)) outputs.push_back(Datum::of(output));
  return outputs;
}

}  // namespace

/// Lasts as long as a subgraph or a call is being imported.
class GraphImporter::Nesting {
 public:
  explicit Nesting(GraphImporter& importer)
      : graph_(importer.graph_), origin_(graph_.origin()), deeper_(importer.depth_) {
    if (importer.depth_ > deepest_nesting + importer.open_forks_) refuse_nesting();
  }
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;
  ~Nesting() { graph_.set_origin(origin_); }

 private:
  Builder& graph_;
  size_t origin_;
  Increment deeper_;
};

Body body_of_graph(const onnx::GraphProto& proto) {
  Body body{in_dependency_order(proto.node())};
  for (const onnx::ValueInfoProto& output : proto.output()) body.outputs.push_back(output.name());
  return body;
}

const Body& GraphImporter::body_of(const onnx::GraphProto& proto) {
  if (const auto found = bodies_.find(&proto); found != bodies_.end()) return found->second;
  return bodies_[&proto] = body_of_graph(proto);
}

const Body& GraphImporter::body_of(const onnx::FunctionProto& proto) {
  if (const auto found = bodies_.find(&proto); found != bodies_.end()) return found->second;
  return bodies_[&proto] =
             Body{in_dependency_order(proto.node()), {proto.output().begin(), proto.output().end()}};
}

template <class Proto>
const Datum& GraphImporter::weight(const Proto& proto) {
  if (const auto found = weights_.find(&proto); found != weights_.end()) return found->second;
  return weights_[&proto] = strings_.constant(graph_, tensors_.read(proto));
}

Data GraphImporter::import_main(const Body& body, Environment& names) {
  return closing_forks([&](const Continuation& end) { return import_from(body, 0, names, end); });
}

Data GraphImporter::import_subgraph(const onnx::GraphProto& proto, const Environment& outer,
                                    const Data& arguments, const Continuation& continuation) {
  const Nesting nesting(*this);
  if (log_ != nullptr) log_->enter(proto, graph_);
  declared_ranks_.add(proto);
  Environment names(&outer);
  for (const auto& dense : proto.initializer()) names.define(dense.name(), weight(dense));
  for (const auto& sparse : proto.sparse_initializer()) names.define(sparse.values().name(), weight(sparse));
  std::vector<std::string> inputs;  // old files also list their weights here
  for (const onnx::ValueInfoProto& input : proto.input()) {
    if (!names.defines(input.name())) inputs.push_back(input.name());
  }
  if (inputs.size() != arguments.size()) {
    refuse("its subgraph has {} where {} are needed", counted(inputs.size(), "input"), arguments.size());
  }
  for (size_t i = 0; i < inputs.size(); ++i) names.define(inputs[i], arguments[i]);
  const ImportLog::Attempt attempt(log_, graph_.graph());
  return import_from(body_of(proto), 0, names, continuation);
}

Data GraphImporter::import_from(const Body& body, size_t first, Environment& names,
                                const Continuation& continuation) {
  std::optional<LastReads> last_reads;
  for (size_t next = first; next < body.nodes.size();) {
    const onnx::NodeProto& node = *body.nodes[next++];
    if (import_unforked(node, names)) continue;

    // The nodes that do not depend on the fork go in front of it.
    if (!last_reads) last_reads = last_reads_in(body);
    Fork fork(node);
    for (size_t& size = fork_sizes_[&node];; size = fork.size() + 1 + fork.size() / 4) {
      for (; fork.size() < size && next < body.nodes.size(); ++next) {
        const onnx::NodeProto& later = *body.nodes[next];
        if (fork.reaches(later) || !import_unforked(later, names)) fork.add(later);
      }
      if (next == body.nodes.size()) return import_fork(fork.giving(body.outputs), names, continuation);
      if (import_and_rejoin(fork.giving(fork.live_at(next, *last_reads)), names)) break;
    }
  }
  Data outputs;
  for (const std::string& name : body.outputs) outputs.push_back(names[name]);
  return continuation ? continuation(outputs) : outputs;
}

bool GraphImporter::import_unforked(const onnx::NodeProto& proto, Environment& names) {
  // Finding out again would take time that is exponential in the nesting.
  const bool nests = proto.op_type() == "If" || functions_.called_by(proto) != nullptr;
  if (nests && fork_sizes_.contains(&proto)) return false;
  const Builder::Checkpoint start = graph_.checkpoint();
  try {
    define_outputs(proto, import_node(proto, names, {}), names);
    return true;
  } catch (const RanksDiffer&) {
    graph_.rewind(start);
    return false;
  }
}

bool GraphImporter::import_and_rejoin(const Body& body, Environment& names) {
  const Builder::Checkpoint start = graph_.checkpoint();
  const int forks = forks_;
  try {
    const Data outputs = import_fork(body, names, meeting_point());
    for (size_t i = 0; i < outputs.size(); ++i) names.define(body.outputs[i], outputs[i]);
    return true;
  } catch (const RanksDiffer&) {
    graph_.rewind(start);
    forks_ = forks;
    return false;
  }
}

Data GraphImporter::import_fork(const Body& body, const Environment& names,
                                const Continuation& continuation) {
  forks_ = open_forks_ == 0 ? 1 : forks_ + 1;
  if (forks_ > most_forks) {
    throw Error(fmt::format("ranks that depend on the run split the graph more than {} times", most_forks),
                std::string(settle_ranks));
  }
  const Increment open(open_forks_);
  const onnx::NodeProto& node = *body.nodes.front();
  return import_node(node, names, [&](const Data& outputs) {
    Environment later(&names);
    define_outputs(node, outputs, later);
    return import_from(body, 1, later, continuation);
  });
}

Data GraphImporter::import_node(const onnx::NodeProto& proto, const Environment& names,
                                const Continuation& continuation) {
  const ImportLog::Attempt attempt(log_, graph_.graph());
  Data outputs = outputs_of_node(proto, names, continuation);
  // What comes back from a continuation is the outputs of the graph, not of the node.
  if (log_ != nullptr) log_->add(attempt, proto, names.invocation().prefix, continuation ? Data() : outputs);
  return outputs;
}

Data GraphImporter::outputs_of_node(const onnx::NodeProto& proto, const Environment& names,
                                    const Continuation& continuation) try {
  // The file's own count was checked before. This one includes what loops and forks import again.
  if (++imported_nodes_ > 4 * most_nodes) refuse_node_count();
  graph_.set_origin(graph_.graph().origins.size());
  graph_.graph().origins.push_back(names.invocation().prefix + node_name(proto));

  Data inputs;
  for (const std::string& name : proto.input()) inputs.push_back(names[name]);
  return for_each_rank(proto, names, std::move(inputs), continuation);
} catch (const Error& error) {
  throw error.within(title_of(proto));
}

Data GraphImporter::for_each_rank(const onnx::NodeProto& proto, const Environment& names, Data inputs,
                                  const Continuation& continuation) {
  const size_t origin = graph_.origin();
  std::ranges::transform(inputs, inputs.begin(), narrowed);
  const auto varying = std::ranges::find(inputs, Datum::Kind::any_rank, &Datum::kind);
  if (varying != inputs.end() && !passes_any_rank(proto, varying - inputs.begin())) {
    if (!continuation) throw RanksDiffer();
    const auto with_cases = [&](auto begin, auto end) {
      Data arguments = inputs;
      arguments[varying - inputs.begin()].cases.assign(begin, end);
      graph_.set_origin(origin);
      return for_each_rank(proto, names, std::move(arguments), continuation);
    };
    const auto lowest = varying->cases.begin();
    return either(
        graph_, lowest->condition, [&] { return with_cases(lowest, lowest + 1); },
        [&] { return with_cases(lowest + 1, varying->cases.end()); });
  }
  if (kernels_.defines(operator_name(proto))) {
    const size_t first = graph_.graph().nodes.size();
    Data outputs = apply_custom(kernels_, operator_name(proto), inputs, names.attributes_of(proto), graph_);
    if (open_forks_ > 0 && std::ranges::any_of(std::span(graph_.graph().nodes).subspan(first), has_state)) {
      throw Error("it has state, but follows branches of different ranks, and so would exist once for each",
                  std::string(settle_ranks));
    }
    return continuation ? continuation(outputs) : outputs;
  }
  if (const Function* function = functions_.called_by(proto)) {
    return call(*function, inputs, names.attributes_of(proto), continuation);
  }
  const Builder::Checkpoint start = graph_.checkpoint();
  try {
    return apply(proto, names, inputs, continuation);
  } catch (const FreeLength& list) {
    if (!continuation) throw RanksDiffer();
    graph_.rewind(start);
    return for_each_length(graph_, list.length, [&] {
      graph_.set_origin(origin);
      return for_each_rank(proto, names, inputs, continuation);
    });
  }
}

Data GraphImporter::call(const Function& function, const Data& arguments, NodeAttributes attributes,
                         const Continuation& continuation) {
  const onnx::FunctionProto& proto = *function.proto;
  if (std::ssize(arguments) > proto.input_size()) {
    refuse_malformed(fmt::format("it has {}, but its function takes {}", counted(arguments.size(), "input"),
                                 proto.input_size()));
  }
  require_known_opset(function.opsets);
  const Nesting nesting(*this);
  Invocation invocation{function.opsets, std::move(attributes), graph_.graph().origins.back() + "/"};
  invocation.declared = {proto.attribute().begin(), proto.attribute().end()};
  Environment names(invocation);
  for (const onnx::AttributeProto& fallback : function.defaults) {
    invocation.attributes.push_back({fallback.name(), &fallback, &names});
    invocation.declared.insert(fallback.name());
  }
  for (const NodeAttribute& attribute : invocation.attributes) {
    if (invocation.declared.contains(std::string(attribute.name))) continue;
    refuse_malformed(fmt::format("it has the attribute {}, which its function does not declare",
                                 in_quotes(attribute.name)));
  }
  for (size_t position = 0; const std::string& name : proto.input()) {
    names.define(name, position < arguments.size() ? arguments[position++] : Datum());
  }
  return import_from(body_of(proto), 0, names, continuation);
}

Data GraphImporter::apply(const onnx::NodeProto& proto, const Environment& names, Data inputs,
                          const Continuation& continuation) {
  const int64_t opset = opset_of(proto, names.invocation().opsets);
  const Operator& entry = *find_operator(operator_name(proto));
  const auto node_with = [&](Values tensors) {
    return OnnxNode(proto, opset, std::move(tensors), names.attributes_of(proto), graph_, tensors_,
                    zero_sizes_);
  };
  if (entry.general() != nullptr) {
    GeneralNode node(node_with({}), std::move(inputs), *this, loops_[&proto], continuation);
    Data outputs = entry.general()(node);
    node.refuse_unread();
    return continuation && !node.has_continued() ? continuation(outputs) : outputs;
  }
  Values tensors;
  for (const Datum& input : inputs) {
    tensors.push_back(input.kind == Datum::Kind::none ? Value() : input.tensor());
  }
  const std::optional<DType> half = entry.halves() == Halves::widen ? widen_halves(tensors) : std::nullopt;
  OnnxNode node = node_with(std::move(tensors));
  const Data outputs = outputs_of(entry, node, half, coding_of_results(entry, node, inputs));
  return continuation ? continuation(outputs) : outputs;
}

}  // namespace ingot
