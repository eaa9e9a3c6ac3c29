#include "runtime/plan/port_table.hpp"

#include "runtime/os/failure.hpp"

namespace ingot::runtime {

PortTable::PortTable(const Plan& plan, std::span<const Port> ports, const char* role)
    : role_(role), entries_(ports.size()) {
  for (size_t position = 0; position < ports.size(); ++position) {
    const Port& port = ports[position];
    Entry& entry = entries_[position];
    for (size_t axis = 0; axis < port.shape.size(); ++axis) {
      const Size size = port.shape[axis];
      const bool fixed = plan.is_constant(size);
      entry.shape.push_back(fixed ? plan.initial_registers[size] : -1);
      entry.dim_names.push_back(fixed ? nullptr : plan.dim_name(port, axis).c_str());
    }
    entry.info = {
        .name = port.name.c_str(),
        .dtype = port.dtype,
        .ndim = static_cast<int32_t>(port.shape.size()),
        .shape = entry.shape.data(),
        .dim_names = entry.dim_names.data(),
        .data_dependent = port.data_dependent ? 1 : 0,
        .rank_varies = port.rank ? 1 : 0,
    };
    if (port.cache) {
      const Port& input = plan.inputs[plan.caches[*port.cache].input];
      const Port& output = plan.outputs[plan.caches[*port.cache].output];
      entry.info.bound_to = (&port == &input ? output : input).name.c_str();
    }
    positions_.try_emplace(port.name, position);
  }
}

size_t PortTable::find(const char* name) const {
  if (name == nullptr) fail(INGOT_INVALID_ARGUMENT, "the name of an ", role_, " is null");
  const auto found = positions_.find(name);
  if (found == positions_.end()) {
    fail(INGOT_INVALID_ARGUMENT, "the model has no ", role_, " \"", name, "\"; its ", role_,
         "s are: ", quoted_names());
  }
  return found->second;
}

void PortTable::refuse_count(size_t given) const {
  fail(INGOT_INVALID_ARGUMENT, "expected ", size(), " ", role_, size() == 1 ? "" : "s", " (", quoted_names(),
       "), given ", given);
}

std::string PortTable::quoted_names() const {
  std::vector<std::string> names;
  names.reserve(size());
  for (const Entry& entry : entries_) names.push_back(concat("\"", entry.info.name, "\""));
  return names.empty() ? "none" : join(names, ", ");
}

}  // namespace ingot::runtime
