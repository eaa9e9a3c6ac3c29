#include "compiler/plan/program.hpp"

#include <fmt/core.h>

#include "compiler/ir/loop/kernel.hpp"
#include "compiler/safety/faults.hpp"
#include "compiler/safety/guard.hpp"

namespace ingot {

void Program::inherit_kernels(const Program& earlier) {
  kernels = earlier.kernels;
  is_brief = earlier.is_brief;
  kernel_numbers_ = earlier.kernel_numbers_;
}

void Program::add(Call call) {
  const auto [entry, is_new] = kernel_numbers_.try_emplace(identity_key(call.kernel), kernels.size());
  if (is_new) {
    kernels.push_back(call.kernel);
    kernels.back().name = fmt::format("{}_{}{}", call.kernel.name, entry->second, name_suffix);
    verify(kernels.back());
    // A user's kernel and a guarded one have been tried thoroughly, as they were before.
    if (!call.kernel.source && guard_count(call.kernel) == 0) refuse_faults(kernels.back(), Effort::quick);
  }
  constexpr int64_t most_brief_bytes = 64 << 10;
  is_brief.resize(kernels.size(), true);
  if (call.tasks != 1 || call.bytes->bounds.high > most_brief_bytes) is_brief[entry->second] = false;
  call.kernel.body = Block();
  steps.emplace_back(Launch{entry->second, std::move(call)});
}

std::vector<Touch> touches_of(const Step& step) {
  std::vector<Touch> touches;
  if (const auto* launch = std::get_if<Launch>(&step)) {
    auto argument = launch->call.arguments.begin();
    for (const Buffer& buffer : launch->call.kernel.buffers) {
      if (!buffer.is_argument()) continue;
      if (const auto* value = std::get_if<ValueId>(&*argument++)) {
        touches.push_back({*value, buffer.scope == Scope::output});
      }
    }
  } else if (const auto* transfer = std::get_if<Transfer>(&step)) {
    touches = {{transfer->from, false}, {transfer->to, true}};
  } else {
    for (const ValueId value : std::get<const Node*>(step)->inputs) touches.push_back({value, false});
    for (const ValueId value : std::get<const Node*>(step)->outputs) touches.push_back({value, true});
  }
  return touches;
}

}  // namespace ingot
