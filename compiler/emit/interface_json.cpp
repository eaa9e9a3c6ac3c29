#include "compiler/emit/interface_json.hpp"

#include <nlohmann/json.hpp>

#include "compiler/support/unicode.hpp"

namespace ingot {
namespace {

using Json = nlohmann::json;
using runtime::Declaration;

/// JSON's strings are Unicode, so any other bytes go as a list of numbers.
Json bytes_json(const std::string& bytes) {
  return is_utf8(bytes) ? Json(bytes) : Json(std::vector<uint8_t>(bytes.begin(), bytes.end()));
}

Json metadata_json(const runtime::Metadata& metadata) {
  Json json{{"model_version", metadata.model_version}, {"properties", Json::array()}};
  for (const auto& [key, member] : runtime::metadata_texts) json[key] = bytes_json(metadata.*member);
  for (const auto& [key, value] : metadata.properties) {
    json["properties"].push_back({{"key", bytes_json(key)}, {"value", bytes_json(value)}});
  }
  return json;
}

Json shape_json(const std::vector<Declaration::Dimension>& shape) {
  Json json = Json::array();
  for (const Declaration::Dimension& dimension : shape) {
    std::visit([&](const auto& size_or_name) { json.push_back(size_or_name); }, dimension);
  }
  return json;
}

Json key_json(const Declaration::Key& key) {
  const auto* string = std::get_if<std::string>(&key);
  return string != nullptr ? bytes_json(*string) : Json(std::get<int64_t>(key));
}

Json declarations_json(const std::vector<Declaration>& declarations) {
  Json list = Json::array();
  for (const Declaration& declaration : declarations) {
    Json json{{"name", declaration.name}, {"dtype", declaration.dtype}};
    if (declaration.shape) json["shape"] = shape_json(*declaration.shape);
    if (declaration.compiled_shape) json["compiled_shape"] = shape_json(*declaration.compiled_shape);
    if (declaration.is_sequence) json["sequence"] = true;
    if (declaration.is_optional) json["optional"] = true;
    if (declaration.is_map()) json["key_dtype"] = declaration.key_dtype;
    for (const Declaration::Key& key : declaration.keys) json["keys"].push_back(key_json(key));
    list.push_back(std::move(json));
  }
  return list;
}

}  // namespace

Json interface_json(const runtime::Interface& interface) {
  return {{"inputs", declarations_json(interface.inputs)},
          {"overridable", declarations_json(interface.overridable)},
          {"constants", declarations_json(interface.constants)},
          {"unused_inputs", interface.unused_inputs},
          {"outputs", declarations_json(interface.outputs)},
          {"metadata", metadata_json(interface.metadata)}};
}

}  // namespace ingot
