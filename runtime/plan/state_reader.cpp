#include "runtime/plan/state_reader.hpp"

#include "runtime/plan/json/fields.hpp"

namespace ingot::runtime {
namespace {

using namespace json;

StatePlan read_state(const Json& entry) {
  StatePlan state{text(field(entry, "name")), text(field(entry, "output"))};
  const std::optional<DLDataType> dtype = parse_element_type(field(entry, "dtype").string());
  if (!dtype || is_string(*dtype)) refuse("the state \"", state.name, "\" has no type of numbers");
  state.dtype = *dtype;
  state.shape = list(entry, "shape", integer);
  const auto axis = [&](const Json& value) -> size_t {
    return index_below(state.shape.size(), value, "axis");
  };
  if (entry.contains("axis")) state.axis = axis(field(entry, "axis"));
  if (entry.contains("batch_axis")) state.batch_axis = axis(field(entry, "batch_axis"));
  state.growing_axes = list(entry, "growing_axes", axis);
  return state;
}

}  // namespace

std::vector<StatePlan> read_states(const Json& graph) {
  return graph.contains("states") ? list(graph, "states", read_state) : std::vector<StatePlan>();
}

void add_states_of_caches(Plan& plan) {
  for (const CachePlan& cache : plan.caches) {
    Port& past = plan.inputs[cache.input];
    Port& present = plan.outputs[cache.output];
    past.state = present.state = plan.states.size();
    plan.states.push_back({past.name, present.name, past.dtype, plan.fixed_sizes(past), cache.axis});
  }
}

void check_state_ports(const Plan& plan) {
  for (const std::vector<Port>* ports : {&plan.inputs, &plan.outputs}) {
    for (const Port& port : *ports) {
      if (!port.state && !port.cache) continue;
      const StatePlan* state = port.state ? &plan.states[*port.state] : nullptr;
      const CachePlan* cache = port.cache ? &plan.caches[*port.cache] : nullptr;
      const bool fits =
          state != nullptr && same_type(port.dtype, state->dtype) &&
          (port.rank || port.shape.size() == state->shape.size()) &&
          (cache == nullptr || (cache->axis == state->axis && plan.inputs[cache->input].state == port.state));
      if (!fits) refuse("\"", port.name, "\" does not fit its state");
    }
  }
}

}  // namespace ingot::runtime
