#include "runtime/plan/port_table.hpp"

#include <algorithm>
#include <variant>

#include "runtime/os/failure.hpp"

namespace ingot::runtime {

PortTable::Axes::Axes(const Declaration::Shape& shape) {
  if (!shape) return;
  for (const Declaration::Dimension& dimension : *shape) {
    const auto* name = std::get_if<std::string>(&dimension);
    sizes.push_back(name != nullptr ? -1 : std::get<int64_t>(dimension));
    names.push_back(name != nullptr ? name->c_str() : nullptr);
  }
}

PortTable::PortTable(const Plan& plan, BufferKind kind) : role_(name_of(kind).data()) {
  const Interface& interface = plan.interface;
  const bool is_input = kind == BufferKind::input;
  const Port* port = (is_input ? plan.inputs : plan.outputs).data();
  for (const Declaration& declaration : is_input ? interface.inputs : interface.outputs) {
    add(plan, declaration, port);
    port += declaration.port_count();
  }
  size_ = size_with_overridable_ = entries_.size();
  if (!is_input) return;
  unused_ = interface.unused_inputs;
  for (const Declaration& declaration : interface.overridable) add(plan, declaration, port++);
  size_with_overridable_ = entries_.size();
  for (const Declaration& declaration : interface.constants) add(plan, declaration, nullptr);
}

void PortTable::add(const Plan& plan, const Declaration& declaration, const Port* port) {
  positions_.try_emplace(declaration.name, entries_.size());
  // An entry points only into the heap, which stays where it is when it moves.
  Entry& entry = entries_.emplace_back();
  const bool port_has_shape = port != nullptr && !declaration.is_packed();
  entry.shape = port_has_shape ? plan.dimensions(*port) : declaration.compiled_shape;
  if (declaration.is_map()) entry.shape.emplace();
  entry.compiled = Axes(entry.shape);
  entry.declared = Axes(declaration.shape);
  entry.info = {
      .name = declaration.name.c_str(),
      .dtype = port != nullptr ? port->dtype : parse_element_type(declaration.dtype).value_or(DLDataType{}),
      .ndim = static_cast<int32_t>(entry.compiled.sizes.size()),
      .shape = entry.compiled.sizes.data(),
      .dim_names = entry.compiled.names.data(),
      .rank_varies = !entry.shape || (port_has_shape && port->rank) ? 1 : 0,
      .is_sequence = declaration.is_sequence ? 1 : 0,
      .is_optional = declaration.is_optional ? 1 : 0,
      .has_default = port == nullptr || port->is_given ? 1 : 0,
      .declared_ndim = declaration.shape ? static_cast<int32_t>(declaration.shape->size()) : -1,
      .declared_shape = entry.declared.sizes.data(),
      .declared_dim_names = entry.declared.names.data(),
  };
  if (port == nullptr) return;
  if (declaration.is_map()) {
    entry.info.is_map = 1;
    entry.info.key_dtype = port[1].dtype;
  } else if (!declaration.keys.empty()) {
    entry.keys = std::make_unique<KeyVector>(declaration.keys);
    entry.info.keys = &entry.keys->tensor();
    entry.info.key_dtype = entry.info.keys->dtype;
  }
  const bool is_output = plan.buffers[port->buffer].kind == BufferKind::output;
  entry.info.data_dependent = port->data_dependent || (is_output && !declaration.is_plain()) ? 1 : 0;
  if (!port->state) return;
  const StatePlan& state = plan.states[*port->state];
  entry.info.bound_to = (is_output ? state.name : state.output).c_str();
  entry.info.is_state = port->cache ? 0 : 1;
}

bool PortTable::is_unused(const char* name) const {
  return name != nullptr && std::ranges::find(unused_, name) != unused_.end();
}

size_t PortTable::find(const char* name) const {
  if (name == nullptr) fail(INGOT_INVALID_ARGUMENT, "the name of an ", role_, " is null");
  const auto found = positions_.find(name);
  if (found == positions_.end()) {
    fail(INGOT_INVALID_ARGUMENT, "the model has no ", role_, " \"", name, "\"; its ", role_,
         "s are: ", quoted_names(size_with_overridable_));
  }
  if (found->second >= size_with_overridable_) {
    fail(INGOT_INVALID_ARGUMENT, "the default of input \"", name,
         "\" is compiled in as a constant; to pass another value, compile with --overridable ", name);
  }
  return found->second;
}

size_t PortTable::find_listed(const char* name) const {
  const size_t position = find(name);
  if (position >= size_) {
    fail(INGOT_INVALID_ARGUMENT, "input \"", name, "\" has a default, so ingot_model_overridable() lists it");
  }
  return position;
}

void PortTable::refuse_count(size_t given) const {
  const size_t expected = given < size_ ? size_ : size_with_overridable_;
  fail(INGOT_INVALID_ARGUMENT, "expected ", expected > size_ ? "at most " : "", expected, " ", role_,
       expected == 1 ? "" : "s", " (", quoted_names(expected), "), given ", given);
}

std::string PortTable::quoted_names(size_t count) const {
  std::vector<std::string> names;
  names.reserve(count);
  for (const Entry& entry : std::span(entries_).first(count))
    names.push_back(concat("\"", entry.info.name, "\""));
  return names.empty() ? "none" : join(names, ", ");
}

}  // namespace ingot::runtime
