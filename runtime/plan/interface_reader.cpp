#include "runtime/plan/interface_reader.hpp"

#include <algorithm>

#include "runtime/plan/json/fields.hpp"

namespace ingot::runtime {
namespace {

using namespace json;

/// JSON's strings are Unicode, so any other bytes come as a list of numbers.
std::string read_bytes(const Json& value) {
  if (!value.is_array()) return text(value);
  std::string bytes;
  for (const Json& byte : value.items()) bytes += static_cast<char>(count(byte));
  return bytes;
}

Metadata read_metadata(const Json& entry) {
  Metadata metadata;
  for (const auto& [key, member] : metadata_texts) metadata.*member = read_bytes(field(entry, key));
  metadata.model_version = integer(field(entry, "model_version"));
  for (const Json& property : items(entry, "properties")) {
    metadata.properties.emplace_back(read_bytes(field(property, "key")),
                                     read_bytes(field(property, "value")));
  }
  return metadata;
}

Declaration::Shape read_shape(const Json& entry, std::string_view key) {
  if (!entry.contains(key)) return std::nullopt;
  return list(entry, key, [](const Json& size) -> Declaration::Dimension {
    if (size.is_string()) return text(size);
    return integer(size);
  });
}

std::vector<Declaration::Key> read_keys(const Json& entry) {
  if (!entry.contains("keys")) return {};
  std::vector<Declaration::Key> keys = list(entry, "keys", [](const Json& key) -> Declaration::Key {
    if (key.is_string() || key.is_array()) return read_bytes(key);
    return integer(key);
  });
  if (std::ranges::any_of(keys,
                          [&](const Declaration::Key& key) { return key.index() != keys[0].index(); })) {
    refuse("the keys of an output are both integers and strings");
  }
  return keys;
}

Declaration read_declaration(const Json& entry) {
  return {.name = text(field(entry, "name")),
          .dtype = text(field(entry, "dtype")),
          .shape = read_shape(entry, "shape"),
          .is_sequence = entry.contains("sequence"),
          .is_optional = entry.contains("optional"),
          .compiled_shape = read_shape(entry, "compiled_shape"),
          .key_dtype = entry.contains("key_dtype") ? text(field(entry, "key_dtype")) : "",
          .keys = read_keys(entry)};
}

std::vector<Declaration> declarations_of(const EntryPlan& plan, const std::vector<Port>& ports) {
  std::vector<Declaration> declarations;
  for (const Port& port : ports) {
    declarations.push_back({port.name, element_type_name(port.dtype), plan.dimensions(port)});
  }
  return declarations;
}

size_t port_count(const std::vector<Declaration>& declarations) {
  size_t ports = 0;
  for (const Declaration& declaration : declarations) ports += declaration.port_count();
  return ports;
}

bool fits(const Interface& interface, const EntryPlan& plan) {
  const size_t first_default = port_count(interface.inputs);
  for (size_t position = 0; position < plan.inputs.size(); ++position) {
    if (plan.inputs[position].is_given.has_value() != (position >= first_default)) return false;
  }
  const auto is_odd_map = [](const Declaration& input) {
    return input.is_map() && (input.is_sequence || input.is_optional);
  };
  return std::ranges::none_of(interface.inputs, is_odd_map) &&
         std::ranges::none_of(interface.outputs, &Declaration::is_map) &&
         std::ranges::none_of(interface.constants, &Declaration::is_map) &&
         port_count(interface.overridable) == interface.overridable.size() &&
         first_default + interface.overridable.size() == plan.inputs.size() &&
         port_count(interface.outputs) == plan.outputs.size();
}

}  // namespace

Interface read_interface(const Json& graph, const EntryPlan& plan) {
  Interface interface;
  if (graph.contains("interface")) {
    const Json& entry = field(graph, "interface");
    interface.inputs = list(entry, "inputs", read_declaration);
    interface.overridable = list(entry, "overridable", read_declaration);
    interface.constants = list(entry, "constants", read_declaration);
    if (entry.contains("unused_inputs")) interface.unused_inputs = list(entry, "unused_inputs", text);
    interface.outputs = list(entry, "outputs", read_declaration);
    interface.metadata = read_metadata(field(entry, "metadata"));
  } else {
    interface.inputs = declarations_of(plan, plan.inputs);
    interface.outputs = declarations_of(plan, plan.outputs);
  }
  if (!fits(interface, plan)) refuse("its interface does not fit its inputs and outputs");
  return interface;
}

}  // namespace ingot::runtime
