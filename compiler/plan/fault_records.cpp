#include "compiler/plan/program_passes.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "compiler/safety/guard.hpp"
#include "compiler/support/text.hpp"

namespace ingot {

void add_fault_records(Graph& graph, Program& program) {
  for (Step& step : program.steps) {
    auto* launch = std::get_if<Launch>(&step);
    const int64_t guards = launch != nullptr ? guard_count(launch->call.kernel) : 0;
    if (guards == 0) continue;
    launch->call.arguments.emplace_back(new_fault_record(graph, program, guards));
    const std::string subject = subject_of(*launch, program) + ": ";
    for (std::string& message : std::span(launch->call.errors).last(guards)) message.insert(0, subject);
  }
}

ValueId new_fault_record(Graph& graph, Program& program, int64_t guards) {
  const Buffer record = fault_record(guards);
  return program.fault_records.emplace_back(graph.add_value({record.dtype, {record.extent}}));
}

std::string subject_of(const Launch& launch, const Program& program) {
  constexpr size_t most_named = 3;
  const std::span nodes(launch.call.nodes);
  std::string kernel = "kernel " + program.kernels[launch.kernel].name;
  if (nodes.empty()) return kernel;
  return fmt::format("{} {}{}, {}", nodes.size() == 1 ? "node" : "nodes",
                     join(nodes.first(std::min(nodes.size(), most_named)), ", ", in_quotes),
                     nodes.size() > most_named ? fmt::format(" and {} more", nodes.size() - most_named) : "",
                     kernel);
}

}  // namespace ingot
