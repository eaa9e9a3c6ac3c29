#include "compiler/driver/explain/subject.hpp"

#include <algorithm>
#include <numeric>
#include <set>

#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

/// The fewest edits that turn `wanted` into some part of `name`, as users often give only a name's end.
size_t edits_to_part(std::string_view wanted, std::string_view name) {
  std::vector<size_t> edits(wanted.size() + 1);  // for each prefix of `wanted`
  std::iota(edits.begin(), edits.end(), 0);
  size_t fewest = edits.back();
  for (const char letter : name) {
    size_t diagonal = 0;
    for (size_t i = 1; i < edits.size(); ++i) {
      const size_t replaced = diagonal + (wanted[i - 1] == letter ? 0 : 1);
      diagonal = edits[i];
      edits[i] = std::min({replaced, edits[i] + 1, edits[i - 1] + 1});
    }
    fewest = std::min(fewest, edits.back());
  }
  return fewest;
}

[[noreturn]] void refuse_name(const std::string& wanted, const Graph& graph, const ImportLog& log) {
  constexpr size_t most_suggestions = 3;
  constexpr size_t most_compared_letters = 256;
  const std::string_view end =
      std::string_view(wanted).substr(wanted.size() - std::min(wanted.size(), most_compared_letters));
  std::set<std::tuple<size_t, size_t, std::string_view>> nearest;
  for (const ImportedNode& node : log.nodes()) {
    const std::string& name = graph.origins[node.origin];
    nearest.emplace(edits_to_part(end, name), name.size(), name);
    if (nearest.size() > most_suggestions) nearest.erase(std::prev(nearest.end()));
  }
  const auto name_text = [](const auto& entry) { return in_quotes(std::get<std::string_view>(entry)); };
  throw Error(
      fmt::format("--explain: no node is named {}, or has an output of that name", in_quotes(wanted)),
      nearest.empty() ? "the model has no nodes" : "the nearest names are " + join(nearest, ", ", name_text));
}

}  // namespace

Subject find_subject(const std::string& name, const Graph& graph, const ImportLog& log) {
  Subject subject{name};
  for (const ImportedNode& node : log.nodes()) {
    if (graph.origins[node.origin] == name) subject.nodes.push_back(&node);
    if (subject.owner == nullptr && std::ranges::count(node.subgraph_nodes, name) > 0) subject.owner = &node;
  }
  if (!subject.nodes.empty() || subject.owner != nullptr) return subject;
  for (const ImportedNode& node : log.nodes()) {
    if (std::ranges::count(node.outputs, name) > 0) subject.nodes.push_back(&node);
  }
  if (subject.nodes.empty()) refuse_name(name, graph, log);
  subject.name = graph.origins[subject.nodes.front()->origin];
  return subject;
}

}  // namespace ingot
