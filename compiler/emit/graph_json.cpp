#include "compiler/emit/graph_json.hpp"

#include <nlohmann/json.hpp>

#include "compiler/emit/format_version.hpp"
#include "compiler/emit/plan_json.hpp"
#include "compiler/emit/target_json.hpp"

namespace ingot {
namespace {

using Json = nlohmann::json;

Json variant_json(const Graph& graph, const Variant& variant, const Weights& weights, size_t first_kernel) {
  const auto& [target, program, memory] = variant;
  Json json = plan_json(graph, variant, weights, first_kernel);
  json["target"] = target_json(target, program);
  json["arena_bytes"] = memory.arena_bytes;
  if (target.gpu) json["gpu_arena_bytes"] = memory.gpu_arena_bytes;
  json["blocks"] = memory.block_count;
  if (program.guard_bytes > 0) json["guard_bytes"] = program.guard_bytes;
  return json;
}

Json changed_fields(const Json& before, const Json& after) {
  Json changes;
  for (const auto& field : after.items()) {
    if (field.value() != before.at(field.key())) changes[field.key()] = field.value();
  }
  return changes;
}

}  // namespace

Json graph_json(const Graph& graph, const std::vector<Variant>& variants, const Weights& weights) {
  Json json;
  Json kernels = Json::array();
  for (const Variant& variant : variants) {
    Json own = variant_json(graph, variant, weights, kernels.size());
    if (json.is_null()) {
      json = std::move(own);
    } else {
      json["variants"].push_back(changed_fields(json, own));
    }
    for (const Kernel& kernel : variant.program.kernels) kernels.push_back(kernel.name);
  }
  json["format"] = "ingot-graph";
  json["version"] = graph_format_version;
  json["producer"] = "ingot " INGOT_VERSION;
  json["kernels"] = std::move(kernels);
  json["weight_bytes"] = weights.bytes();
  return json;
}

}  // namespace ingot
