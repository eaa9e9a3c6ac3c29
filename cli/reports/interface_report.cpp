#include "cli/reports/interface_report.hpp"

#include <algorithm>
#include <span>
#include <string>
#include <utility>
#include <variant>

#include "cli/output/console.hpp"
#include "compiler/support/unicode.hpp"

namespace ingot::cli {
namespace {

using runtime::Declaration;

std::string dimension_text(const Declaration::Dimension& dimension) {
  const auto* name = std::get_if<std::string>(&dimension);
  if (name == nullptr) return std::to_string(std::get<int64_t>(dimension));
  return name->empty() ? "?" : *name;
}

Json dimension_json(const Declaration::Dimension& dimension) {
  const auto* size = std::get_if<int64_t>(&dimension);
  return size != nullptr ? Json(*size) : Json(dimension_text(dimension));
}

Json key_json(const Declaration::Key& key) {
  const auto* string = std::get_if<std::string>(&key);
  return string != nullptr ? bytes_json(*string) : Json(std::get<int64_t>(key));
}

std::string keys_text(std::span<const Declaration::Key> keys) {
  constexpr size_t most_shown = 8;
  const std::string shown = join(keys.first(std::min(keys.size(), most_shown)), ", ", [](const auto& key) {
    const auto* string = std::get_if<std::string>(&key);
    return string != nullptr ? in_quotes(*string) : std::to_string(std::get<int64_t>(key));
  });
  return keys.size() > most_shown ? fmt::format("{} and {} more", shown, keys.size() - most_shown) : shown;
}

std::string type_text(const Declaration& port) {
  return fmt::format("{}{}{}{}", port.is_optional ? "optional " : "", port.is_sequence ? "sequence of " : "",
                     port.is_map() ? fmt::format("map from {} to ", port.key_dtype) : "", port.dtype);
}

Json metadata_json(const runtime::Metadata& metadata) {
  Json::Fields fields;
  for (const auto& [key, member] : runtime::metadata_texts)
    fields.emplace_back(key, bytes_json(metadata.*member));
  fields.emplace_back("model_version", metadata.model_version);
  Json::Fields properties;
  for (const auto& [key, value] : metadata.properties) {
    properties.emplace_back(is_utf8(key) ? key : printable(key), bytes_json(value));
  }
  fields.emplace_back("properties", Json::object(properties));
  return Json::object(fields);
}

std::string excerpt(std::string_view text) {
  constexpr size_t most_bytes = 80;
  if (text.size() <= most_bytes) return in_quotes(text);
  size_t end = most_bytes;
  const auto continues_a_character = [](char byte) { return (static_cast<uint8_t>(byte) & 0xC0U) == 0x80U; };
  while (end > 0 && continues_a_character(text[end])) --end;
  return fmt::format("{}... ({}; --json gives all)", in_quotes(text.substr(0, end)), bytes_text(text.size()));
}

}  // namespace

Json bytes_json(const std::string& bytes) {
  return is_utf8(bytes) ? Json(bytes)
                        : Json::array(bytes, [](char byte) { return static_cast<uint8_t>(byte); });
}

InterfaceReport::InterfaceReport(runtime::Interface interface) : interface_(std::move(interface)) {}

InterfaceReport::InterfaceReport(const runtime::Plan& plan) : interface_(plan.interface) {
  const auto take_shapes = [&](std::vector<Declaration>& declarations, const runtime::Port* port) {
    for (Declaration& declaration : declarations) {
      if (!declaration.is_packed()) declaration.shape = plan.dimensions(*port);
      if (declaration.compiled_shape) declaration.shape = declaration.compiled_shape;
      if (port->rank) of_varying_rank_.insert(&declaration);
      port += declaration.port_count();
    }
    return port;
  };
  take_shapes(interface_.overridable, take_shapes(interface_.inputs, plan.inputs.data()));
  take_shapes(interface_.outputs, plan.outputs.data());
  for (Declaration& constant : interface_.constants) constant.shape = constant.compiled_shape;
}

Json InterfaceReport::ports_json(const std::vector<Declaration>& ports) const {
  return Json::array(ports, [&](const Declaration& port) {
    const std::string innermost = port.is_map() ? "map" : port.dtype;
    const std::string outermost = port.is_optional ? "optional" : port.is_sequence ? "sequence" : innermost;
    Json::Fields fields{{"name", port.name},
                        {"dtype", outermost},
                        {"shape", port.shape ? Json::array(*port.shape, dimension_json) : Json()}};
    if (port.is_optional || port.is_sequence)
      fields.insert(fields.end(), {{"element_dtype", innermost}, {"sequence", port.is_sequence}});
    if (port.is_map())
      fields.insert(fields.end(), {{"key_dtype", port.key_dtype}, {"value_dtype", port.dtype}});
    if (!port.keys.empty()) fields.emplace_back("keys", Json::array(port.keys, key_json));
    if (of_varying_rank_.contains(&port)) fields.emplace_back("rank_varies", true);
    return Json::object(fields);
  });
}

void InterfaceReport::add_to(Json::Fields& report) const {
  report.insert(report.begin(),
                {{"inputs", ports_json(interface_.inputs)}, {"outputs", ports_json(interface_.outputs)}});
  report.emplace_back("overridable", ports_json(interface_.overridable));
  if (!interface_.constants.empty()) report.emplace_back("constants", ports_json(interface_.constants));
  report.emplace_back("metadata", metadata_json(interface_.metadata));
}

void InterfaceReport::print_ports(std::string_view heading, const std::vector<Declaration>& ports) const {
  std::vector<Row> rows;
  for (const Declaration& port : ports) {
    std::string shape = port.shape ? "[" + join(*port.shape, ", ", dimension_text) + "]" : "any shape";
    if (of_varying_rank_.contains(&port)) shape += ", or without its first axes";
    if (!port.keys.empty()) shape += ", with the keys " + keys_text(port.keys);
    rows.push_back({port.name, type_text(port), port.is_map() ? "" : shape});
  }
  print_line("{}:{}", heading, ports.empty() ? " none" : "");
  print_result(table_text(rows, "lll"));
}

void InterfaceReport::print_ports() const {
  print_ports("inputs", interface_.inputs);
  if (!interface_.overridable.empty()) print_ports("inputs with a default", interface_.overridable);
  if (!interface_.constants.empty())
    print_ports("constants, unless compiled with --overridable", interface_.constants);
  print_ports("outputs", interface_.outputs);
}

void InterfaceReport::print_metadata() const {
  const runtime::Metadata& metadata = interface_.metadata;
  std::vector<Row> rows;
  for (const auto& [key, member] : runtime::metadata_texts) {
    if (!(metadata.*member).empty()) rows.push_back({key, excerpt(metadata.*member)});
  }
  if (metadata.model_version != 0) rows.push_back({"model_version", std::to_string(metadata.model_version)});
  for (const auto& [key, value] : metadata.properties) rows.push_back({excerpt(key), excerpt(value)});
  if (rows.empty()) return;
  print_line("metadata:");
  print_result(table_text(rows, "ll"));
}

}  // namespace ingot::cli
