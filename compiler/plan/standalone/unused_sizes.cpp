#include <algorithm>
#include <variant>
#include <vector>

#include "compiler/ir/plan/steps.hpp"
#include "compiler/plan/standalone/standalone.hpp"

namespace ingot {
namespace {

using runtime::Size;

/// The registers that something other than a size step reads.
std::vector<Size> results_of(const runtime::EntryPlan& plan, const ArenaLayout& layout) {
  std::vector<Size> sizes = layout.port_elements;
  const auto add = [&](const std::vector<Size>& more) {
    sizes.insert(sizes.end(), more.begin(), more.end());
  };
  const auto add_block = [&](ArenaLayout::Block block) { add({block.offset, block.bytes}); };
  add({layout.least_bytes, layout.claimants, layout.shares_offset});
  add_block(layout.scratch);
  std::ranges::for_each(layout.blocks, add_block);
  if (layout.new_strings) add_block(*layout.new_strings);
  for (const runtime::Port& output : plan.outputs) {
    add(output.shape);
    if (output.rank) add({*output.rank});
  }
  for (const runtime::Call& call : plan.calls) {
    add(call.sizes);
    add({call.tasks, call.scratch_bytes});
  }
  for (const runtime::Steps* steps : {&plan.shape_steps, &plan.steps}) {
    for_each_step<runtime::CheckStep>(*steps, [&](const auto& step) { add({step.condition}); });
    for_each_step<runtime::IfStep>(*steps, [&](const auto& step) { add({step.condition}); });
    for_each_step<runtime::LoopStep>(*steps, [&](const auto& step) { add({step.condition}); });
    for_each_step<runtime::AllocStep>(*steps, [&](const auto& step) { add({step.bytes}); });
    for_each_step<runtime::CopyStep>(*steps, [&](const auto& step) { add({step.bytes, step.to_offset}); });
  }
  return sizes;
}

}  // namespace

void drop_unused_sizes(runtime::EntryPlan& plan, const ArenaLayout& layout) {
  std::vector<std::vector<Size>> operands(plan.size_names.size());
  for (const runtime::Steps* steps : {&plan.shape_steps, &plan.steps}) {
    for_each_step<runtime::SizeStep>(*steps, [&](const runtime::SizeStep& step) {
      operands[step.to].insert(operands[step.to].end(), step.arguments.begin(), step.arguments.end());
    });
  }
  std::vector<bool> is_used(operands.size());
  for (std::vector<Size> open = results_of(plan, layout); !open.empty();) {
    const Size size = open.back();
    open.pop_back();
    if (!is_used[size]) open.insert(open.end(), operands[size].begin(), operands[size].end());
    is_used[size] = true;
  }

  const auto prune = [&](runtime::Steps& steps) {
    std::erase_if(steps, [&](const runtime::Step& step) {
      const auto* size = std::get_if<runtime::SizeStep>(&step.action);
      return size != nullptr && !is_used[size->to];
    });
  };
  prune(plan.shape_steps);
  prune(plan.steps);
  for_each_step<runtime::LoopStep>(plan.steps, [&](runtime::LoopStep& loop) { prune(loop.body); });
  for_each_step<runtime::IfStep>(plan.steps, [&](runtime::IfStep& branch) {
    prune(branch.then_steps);
    prune(branch.else_steps);
  });
}

}  // namespace ingot
