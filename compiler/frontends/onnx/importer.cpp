// Chooses the versions of a model. The general one takes all that a run may pass. The special one is for the
// usual run, in which like-named sizes agree and every input with a default has it.
#include "compiler/frontends/onnx/importer.hpp"

#include <algorithm>
#include <optional>
#include <span>
#include <utility>

#include "compiler/frontends/onnx/loaded_model.hpp"
#include "compiler/ir/graph/external_function.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

/// Whether a run depends on those before it, so that two versions cannot take turns.
bool remembers(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const Node& node) {
    return has_state(node) || (node.is<primitive::Draw>() && node.as<primitive::Draw>()->seed);
  });
}

/// From the weakest to the strongest. A rank may be known only if a list of axes is a constant, or if
/// like-named sizes are equal. A run that breaks such an assumption is refused.
std::vector<Assumptions> assumptions_to_try(const LoadedModel& model, const ImportOptions& options) {
  const std::set<std::string>& asked = options.overridable;
  SizeHints hints = all_hints(model.named_axes());
  if (options.is_standalone && !options.trusts_names) return {{std::move(hints)}, {}};
  const SizeHints trusted = options.trusts_names ? std::exchange(hints, {}) : SizeHints{};
  if (options.is_standalone) return {{trusted}};
  std::vector<Assumptions> all;
  for (std::set<std::string> overridable : {model.small_defaults().all, model.small_defaults().floats, {}}) {
    overridable.insert(asked.begin(), asked.end());
    if (all.empty() || all.back().overridable != overridable) all.push_back({trusted, overridable});
  }
  if (!hints.empty()) all.push_back({std::move(hints), asked});
  return all;
}

std::pair<ImportedGraph, Assumptions> import_general(const LoadedModel& model, const ImportOptions& options,
                                                     ImportLog* log) {
  const std::vector<Assumptions> all = assumptions_to_try(model, options);
  for (const Assumptions& assumptions : std::span(all).first(all.size() - 1)) {
    try {
      ImportedGraph imported = model.import(assumptions, log);
      if (assumptions.overridable == options.overridable || !remembers(imported.graph))
        return {std::move(imported), assumptions};
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the last attempt gives the refusal
    }
  }
  return {model.import(all.back(), log), all.back()};
}

std::optional<Graph> import_special(const LoadedModel& model, const Graph& general, const Assumptions& its,
                                    ImportLog* log) {
  const bool has_defaults = !its.overridable.empty();
  if (remembers(general) || (!has_defaults && all_hints(model.named_axes()).empty())) return std::nullopt;
  const SizeHints hints = its.hints.empty() ? useful_hints(general, model.named_axes()) : its.hints;
  if (!has_defaults && hints == its.hints) return std::nullopt;
  try {
    return model.import({hints}, log).graph;
  } catch (const Error&) {  // the operators rule the hints out
    if (has_defaults) return model.import({its.hints}, log).graph;
    if (log != nullptr) static_cast<void>(model.import(its, log));
    return std::nullopt;
  }
}

}  // namespace

ImportedModel import_model(const std::string& path, const ImportOptions& options, const KernelFiles& kernels,
                           ImportLog* log) {
  const LoadedModel model(path, options, kernels);
  auto [general, assumptions] = import_general(model, options, log);
  ImportedModel imported{.view = std::move(general.view)};
  std::optional<Graph> special;
  if (!options.is_standalone) special = import_special(model, general.graph, assumptions, log);
  if (special) {
    if (special->strings) general.graph.strings = special->strings;  // it may have gained some
    imported.versions.push_back(std::move(*special));
  }
  imported.versions.push_back(std::move(general.graph));
  for (const NamedAxis& axis : model.named_axes()) imported.dim_names.emplace(axis.size->name, axis.name);
  return imported;
}

}  // namespace ingot
