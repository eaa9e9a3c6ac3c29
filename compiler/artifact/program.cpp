#include "compiler/artifact/program.hpp"

#include <fmt/core.h>

#include "compiler/loop/verify.hpp"
#include "compiler/safety/capacity.hpp"
#include "compiler/safety/faults.hpp"

namespace ingot {

void Program::add(Call call, const Target& target) {
  const auto [entry, is_new] = kernel_numbers_.try_emplace(identity_key(call.kernel), kernels.size());
  if (is_new) {
    kernels.push_back(call.kernel);
    kernels.back().name = fmt::format("{}_{}", call.kernel.name, entry->second);
    verify(kernels.back());
    refuse_over_capacity(kernels.back(), target);
    // A user's kernel has been tried thoroughly, as it was written.
    if (!call.kernel.source) refuse_faults(kernels.back(), Effort::quick);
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
