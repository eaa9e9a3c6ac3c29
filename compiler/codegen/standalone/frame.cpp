#include "compiler/codegen/standalone/frame.hpp"

#include <algorithm>
#include <string>

#include "compiler/ir/plan/steps.hpp"

namespace ingot {

FrameLayout::FrameLayout(const Module& module, size_t entry) {
  size_t most_sizes = 0;
  size_t most_buffers = 0;
  size_t most_draws = 0;
  size_t most_registers = 0;
  for (const runtime::EntryPlan& plan : module.entries[entry].plans) {
    for (const runtime::Call& call : plan.calls) {
      most_sizes = std::max(most_sizes, call.sizes.size());
      most_buffers = std::max(most_buffers, call.buffers.size());
    }
    size_t draws = 0;
    for_each_step<runtime::DrawStep>(plan.steps, [&](const runtime::DrawStep&) { ++draws; });
    most_draws = std::max(most_draws, draws);
    most_registers = std::max<size_t>(
        most_registers, plan.size_names.size() - std::ranges::count(plan.size_names, std::string()));
  }
  const runtime::EntryPlan& plan = module.entries[entry].plans[0];
  buffer_arguments = size_arguments + most_sizes;
  free_sizes = buffer_arguments + most_buffers;
  ports = free_sizes + module.standalone->entries[entry].sizes.size();
  capacities = ports + plan.inputs.size() + plan.outputs.size();
  shapes = capacities + plan.outputs.size();
  ranks = shapes + plan.outputs.size();
  draw_counts = ranks + plan.outputs.size();
  registers = draw_counts + most_draws;
  end = registers + most_registers;
}

}  // namespace ingot
