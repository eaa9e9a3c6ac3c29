#include "compiler/emit/external_json.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "compiler/ir/graph/external_function.hpp"

namespace ingot {
namespace {

using Json = nlohmann::json;

Json value_json(int64_t number) { return number; }
Json value_json(float number) {
  return std::isfinite(number) ? Json(number) : Json(fmt::format("{}", number));
}
/// A string may be any bytes, but JSON is Unicode.
Json value_json(char byte) { return static_cast<unsigned char>(byte); }

template <class Content>
Json values_json(const Content& content) {
  Json values = Json::array();
  if constexpr (std::is_arithmetic_v<Content>) {
    values.push_back(value_json(content));
  } else {
    for (const auto item : content) values.push_back(value_json(item));
  }
  return values;
}

Json attributes_json(const ExternalFunction& function) {
  constexpr std::array types{"int", "float", "string", "ints", "floats"};
  Json attributes = Json::array();
  for (const auto& [name, value] : function.attributes) {
    attributes.push_back(
        {{"name", name},
         {"type", types.at(value.index())},
         {"values", std::visit([](const auto& content) { return values_json(content); }, value)}});
  }
  return attributes;
}

}  // namespace

Json external_json(const Graph& graph, const Node& node, Json tensors,
                   std::span<const std::string> functions) {
  const ExternalFunction& function = *external_function(node);
  const std::vector<ValueId> values = external_tensors(node);
  for (size_t i = 0; i < values.size(); ++i) {
    tensors[i]["dtype"] = function.is_handle[i] ? "handle" : name_of(graph[values[i]].type.dtype);
  }
  const auto position = [&](const std::string& name) {
    return std::ranges::lower_bound(functions, name) - functions.begin();
  };
  Json json{{"node", graph.origins[node.origin]},
            {"function", position(function.name)},
            {"once", function.runs_once},
            {"owner", function.belongs_to_model ? "model" : "context"},
            {"device", function.takes_gpu_tensors ? "gpu" : "cpu"},
            {"tensors", std::move(tensors)},
            {"input_count", node.inputs.size()},
            {"attributes", attributes_json(function)}};
  if (!function.create.empty()) json["create"] = position(function.create);
  if (!function.destroy.empty()) json["destroy"] = position(function.destroy);
  return json;
}

}  // namespace ingot
