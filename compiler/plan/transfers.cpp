#include "compiler/plan/program_passes.hpp"

#include <utility>

#include "compiler/ir/graph/external_function.hpp"

namespace ingot {
namespace {

/// Whether the step needs the memory of its `position`-th touch to be the host's.
bool needs_host(const Step& step, size_t position) {
  if (const auto* launch = std::get_if<Launch>(&step)) return !launch->call.kernel.is_on_gpu();
  const ExternalFunction* function = external_function(*node_of(step));
  return function != nullptr && (!function->takes_gpu_tensors || function->is_handle[position]);
}

std::vector<bool> values_needed_on_gpu(const Graph& graph, const Program& program) {
  std::vector<bool> is_needed(graph.values.size());
  for (const Port& port : graph.inputs) is_needed[port.value] = true;
  for (const Port& port : graph.outputs) is_needed[port.value] = true;
  for (const Step& step : program.steps) {
    if (is_node<primitive::ReadSize>(step)) continue;
    for (size_t position = 0; const Touch touch : touches_of(step)) {
      if (!needs_host(step, position++)) is_needed[touch.value] = true;
    }
  }
  return is_needed;
}

}  // namespace

void plan_transfers(Graph& graph, Program& program) {
  program.has_gpu = true;
  const std::vector<bool> is_needed_on_gpu = values_needed_on_gpu(graph, program);
  std::vector<bool> is_written(graph.values.size());  // in part at least: a concatenation has several writers
  Renaming kept;                                      // written once, at set-up, so they never go stale
  for (const Cache& cache : graph.caches) is_written[graph.outputs[cache.output].value] = true;
  for (Step& step : std::exchange(program.steps, {})) {
    const std::vector<Touch> touches = touches_of(step);
    std::vector<Step> uploads;
    Renaming stand_ins;
    for (size_t position = 0; const auto [value, writes] : touches) {
      if (!needs_host(step, position++) || graph[value].constant || stand_ins.contains(value)) continue;
      if (kept.contains(value)) {
        stand_ins[value] = kept.at(value);
        continue;
      }
      const ValueId on_host = stand_ins[value] =
          is_needed_on_gpu[value] ? graph.add_value(graph[value].type) : value;
      program.host_values.insert(on_host);
      if (on_host == value) continue;
      graph[on_host].name = graph[value].name;
      if (!writes || is_written[value]) program.steps.emplace_back(Transfer{value, on_host});
      if (writes) uploads.emplace_back(Transfer{on_host, value});
    }
    if (const Node* node = node_of(step); node != nullptr && runs_once(*node)) {
      kept.insert(stand_ins.begin(), stand_ins.end());
    }
    rename_values(stand_ins, step, graph);
    // After an assignment, a kernel starts a variable anew.
    for (const auto [value, writes] : touches) {
      if (writes) is_written[value] = !is_node<primitive::Assign>(step) || cache_in(graph, value) != nullptr;
    }
    program.steps.push_back(std::move(step));
    program.steps.insert(program.steps.end(), uploads.begin(), uploads.end());
  }
}

}  // namespace ingot
