#include "runtime/plan/variants.hpp"

#include <algorithm>

#include "runtime/os/features.hpp"
#include "runtime/plan/json_fields.hpp"

namespace ingot::runtime {
namespace {

using namespace json;

bool runs_here(const Json& target) {
  const auto is_present = [](const std::string& name) {
    return std::ranges::count(host_features(), name) > 0;
  };
  return text(field(target, "arch")) == host_arch &&
         std::ranges::all_of(list(target, "features", text), is_present);
}

}  // namespace

std::vector<std::string> take_best_variant(Json& graph) {
  if (!graph.contains("variants")) return {};
  Json variants = std::move(graph["variants"]);
  std::vector<std::string> cpus{text(field(field(graph, "target"), "cpu"))};
  Json* best = nullptr;
  for (Json& variant : variants) {
    const Json& target = field(variant, "target");
    cpus.push_back(text(field(target, "cpu")));
    if (runs_here(target)) best = &variant;
  }
  if (best != nullptr) {
    for (auto change = best->begin(); change != best->end(); ++change)
      graph[change.key()] = std::move(*change);
  }
  return cpus;
}

}  // namespace ingot::runtime
