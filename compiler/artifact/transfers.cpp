#include "compiler/artifact/transfers.hpp"

#include <map>
#include <utility>

namespace ingot {
namespace {

bool is_cpu_call(const Step& step) {
  const auto* launch = std::get_if<Launch>(&step);
  return launch != nullptr && !launch->call.kernel.is_on_gpu();
}

std::vector<bool> values_needed_on_gpu(const Graph& graph, const Program& program) {
  std::vector<bool> is_needed(graph.values.size());
  for (const Port& port : graph.inputs) is_needed[port.value] = true;
  for (const Port& port : graph.outputs) is_needed[port.value] = true;
  for (const Step& step : program.steps) {
    const auto* node = std::get_if<const Node*>(&step);
    if (is_cpu_call(step) || (node != nullptr && (*node)->is<primitive::ReadSize>())) continue;
    for (const Touch touch : touches_of(step)) is_needed[touch.value] = true;
  }
  return is_needed;
}

}  // namespace

void plan_transfers(Graph& graph, Program& program) {
  program.has_gpu = true;
  const std::vector<bool> is_needed_on_gpu = values_needed_on_gpu(graph, program);
  std::vector<bool> is_written(graph.values.size());  // in part at least: a concatenation has several writers
  for (Step& step : std::exchange(program.steps, {})) {
    const std::vector<Touch> touches = touches_of(step);
    std::vector<Step> uploads;
    if (is_cpu_call(step)) {
      std::map<ValueId, ValueId> stand_ins;
      for (const auto [value, writes] : touches) {
        if (graph[value].constant || stand_ins.contains(value)) continue;
        const ValueId on_host = stand_ins[value] =
            is_needed_on_gpu[value] ? graph.add_value(graph[value].type) : value;
        program.host_values.insert(on_host);
        if (on_host == value) continue;
        if (!writes || is_written[value]) program.steps.emplace_back(Transfer{value, on_host});
        if (writes) uploads.emplace_back(Transfer{on_host, value});
      }
      for (Argument& argument : std::get<Launch>(step).call.arguments) {
        const auto* value = std::get_if<ValueId>(&argument);
        if (value != nullptr && stand_ins.contains(*value)) argument = stand_ins.at(*value);
      }
    }
    for (const auto [value, writes] : touches) is_written[value] = is_written[value] || writes;
    program.steps.push_back(std::move(step));
    program.steps.insert(program.steps.end(), uploads.begin(), uploads.end());
  }
}

}  // namespace ingot
