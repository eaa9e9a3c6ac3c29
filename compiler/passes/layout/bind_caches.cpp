#include <algorithm>
#include <map>

#include "compiler/ops/core/movement.hpp"
#include "compiler/passes/layout/cache_writer.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/patterns.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

/// The node that gives `value`, if any.
const Node* node_of(const Graph& graph, ValueId value) {
  const auto node = std::ranges::find(graph.nodes, std::vector{value}, &Node::outputs);
  return node != graph.nodes.end() ? &*node : nullptr;
}

/// A cache that keeps only its latest entries has them added first, and is then written over itself from a
/// start that is not positive.
bool is_eviction(const Node& node) {
  const auto* update = node.as<primitive::Update>();
  return update != nullptr && update->cleared_to != 0 && node.inputs[0] == node.inputs[1];
}

/// A way in which a run comes by a cache's output.
struct Source {
  ValueId value = 0;
  std::optional<Node> assignment;  ///< that takes it out of an If
  std::optional<Node> eviction;
  std::optional<Node> extension;  ///< which adds to the input
};

/// One for each arm, if `output` comes out of an If of the main graph.
std::vector<Source> sources_of(const Graph& graph, ValueId output) {
  std::vector<Source> sources;
  std::vector<const Node*> scopes;
  for (const Node& node : graph.nodes) {
    if (node.is<primitive::If, primitive::Loop>()) scopes.push_back(&node);
    if (node.is<primitive::End>()) scopes.pop_back();
    const auto position = std::ranges::find(node.outputs, output);
    if (position == node.outputs.end()) continue;
    if (!node.is<primitive::Assign>() || scopes.size() != 1 || !scopes[0]->is<primitive::If>())
      return {{output}};
    sources.push_back({node.inputs[position - node.outputs.begin()], node});
  }
  return sources.empty() ? std::vector<Source>{{output}} : sources;
}

void find_extension(const Graph& graph, ValueId past, Source& source) {
  const Node* node = node_of(graph, source.value);
  if (node != nullptr && is_eviction(*node)) {
    source.eviction = *node;
    node = node_of(graph, node->inputs[0]);
  }
  if (node == nullptr || node->inputs.empty() || node->inputs[0] != past) return;
  const auto* concat = node->inputs.size() == 2 ? node->as<primitive::Concat>() : nullptr;
  if (concat != nullptr && graph.shape(past)[concat->axis].is(Op::constant))
    throw Error("the input's length is fixed, so it cannot grow", "leave that dimension free");
  if (concat != nullptr || node->is<primitive::Update>()) source.extension = *node;
}

/// The sources that extend the input. An If may have none, as for the keys of a cross-attention.
std::vector<Source> extensions_of(const Graph& graph, const Port& past, const Port& present,
                                  const std::vector<int>& uses) {
  std::vector<Source> sources = sources_of(graph, present.value);
  const bool is_branched = sources[0].assignment.has_value();
  for (Source& source : sources) find_extension(graph, past.value, source);
  std::erase_if(sources, [](const Source& source) { return !source.extension; });
  if (sources.empty() && is_branched) return {};
  if (sources.empty()) {
    throw Error("the output is not the input with new entries added",
                "a cache must be extended by one Concat, Attention, GroupQueryAttention or TensorScatter; "
                "--state binds any output");
  }
  if (past.is_string()) refuse("a cache cannot hold strings");
  if (uses[past.value] != std::ssize(sources))
    refuse("the input is read elsewhere too, and not only extended");
  if (is_branched && (uses[present.value] != 1 || present.rank.defined()))
    refuse(
        "the output of an If can only be a cache if nothing else reads it, and both arms give it one rank");
  return sources;
}

/// The runtime needs the output's shape before it can make room for the entries.
void assign_sizes_early(Builder& builder, const Node& assignment, const Shape& shape) {
  const auto& all = *assignment.as<primitive::Assign>();
  primitive::Assign early;
  for (size_t i = 0; i < all.sizes.size(); ++i) {
    if (std::ranges::count(shape, all.sizes[i]) == 0) continue;
    early.sizes.push_back(all.sizes[i]);
    early.values.push_back(all.values[i]);
  }
  if (!early.sizes.empty()) builder.add_step(std::move(early));
}

class CacheBinder {
 public:
  CacheBinder(Graph& graph, bool is_for_gpu) : graph_(graph), is_for_gpu_(is_for_gpu) {}

  void add(const std::string& input, const std::string& output) {
    const auto past = std::ranges::find(graph_.inputs, input, &Port::name);
    const auto present = std::ranges::find(graph_.outputs, output, &Port::name);
    if (past == graph_.inputs.end()) return;  // it has a default, which is refused with the states
    const std::vector<Source> sources =
        with_context(fmt::format("cannot bind output {} to input {}", in_quotes(output), in_quotes(input)),
                     [&] { return extensions_of(graph_, *past, *present, uses_); });
    if (sources.empty()) return;
    for (const Source& source : sources)
      sites_.emplace(source.extension->output(), Site{graph_.caches.size(), source});
    graph_.caches.push_back({.input = static_cast<size_t>(past - graph_.inputs.begin()),
                             .output = static_cast<size_t>(present - graph_.outputs.begin())});
  }

  void rewrite() {
    rewrite_nodes(graph_, [&](Builder& builder, const Node& node) -> std::optional<Value> {
      if (!node.definition.defined()) return std::nullopt;
      if (presents_.contains(node.output())) return presents_.at(node.output());
      const auto site = sites_.find(node.output());
      return site != sites_.end() ? std::optional(write(builder, node, site->second)) : std::nullopt;
    });
    for (const auto& [value, site] : sites_) hand_over(site);
    for (Cache& cache : graph_.caches) {
      if (cache.length.defined()) continue;
      Expr& length = graph_[graph_.outputs[cache.output].value].type.shape[cache.axis];
      cache.length = std::exchange(length, length + cache.spare);
    }
  }

 private:
  struct Site {
    size_t cache = 0;
    Source source;
    ValueId memory = 0;
    ValueId present = 0;  ///< a slice of that
  };

  Value write(Builder& builder, const Node& node, Site& site) {
    Cache& cache = graph_.caches[site.cache];
    const auto& [value, assignment, eviction, extension] = site.source;
    if (assignment)
      assign_sizes_early(builder, *assignment, graph_.shape(graph_.outputs[cache.output].value));
    const int64_t axis = cache.spare.defined() ? cache.axis : -1;
    const Values results =
        add_cache_writer(builder, cache, node, eviction ? &*eviction : nullptr, is_for_gpu_);
    if (axis >= 0 && axis != cache.axis)
      refuse("the arms of an If extend {} along different axes", in_quotes(graph_.inputs[cache.input].name));
    const Expr length = graph_.shape(value)[cache.axis];
    const Value present = slice(results[0], cache.axis, 0, length);
    site.memory = results[0].id();
    site.present = present.id();
    if (!assignment) cache.length = length;
    if (!eviction) return present;
    cache.evicts = true;
    presents_[eviction->output()] = present;
    return results[1];
  }

  /// Gives the output the memory in place of its slice.
  void hand_over(const Site& site) {
    ValueId& output = graph_.outputs[graph_.caches[site.cache].output].value;
    if (!site.source.assignment) {
      output = site.memory;
      return;
    }
    for (Node& node : graph_.nodes) {
      for (size_t i = 0; node.is<primitive::Assign>() && i < node.inputs.size(); ++i) {
        if (node.outputs[i] == output && node.inputs[i] == site.present) node.inputs[i] = site.memory;
      }
    }
  }

  Graph& graph_;
  bool is_for_gpu_;
  const std::vector<int> uses_ = count_uses(graph_);
  std::map<ValueId, Site> sites_;      ///< by the value that has the new entries added
  std::map<ValueId, Value> presents_;  ///< what takes the place of each eviction
};

}  // namespace

Changes bind_caches(Graph& graph, const PassContext& context) {
  if (context.caches.empty()) return {};
  Changes changes = remove_dead_nodes(graph);
  CacheBinder binder(graph, context.target.gpu.has_value());
  for (const auto& [input, output] : context.caches) binder.add(input, output);
  binder.rewrite();
  return changes;
}

}  // namespace ingot
