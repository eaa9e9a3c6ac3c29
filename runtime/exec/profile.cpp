#include "runtime/exec/profile.hpp"

namespace ingot::runtime {

Profile::Profile(const Plan& plan) {
  for (const Call& call : plan.calls) {
    for (const std::string& node : call.nodes) node_names_.push_back(node.c_str());
  }
  for (const External& external : plan.externals) node_names_.push_back(external.node.c_str());
  const char* const* nodes = node_names_.data();
  calls_.reserve(plan.calls.size() + plan.externals.size());
  for (const Call& call : plan.calls) {
    calls_.push_back({plan.kernels[call.kernel].c_str(), nodes, call.nodes.size()});
    nodes += call.nodes.size();
  }
  for (const External& external : plan.externals) {
    calls_.push_back({plan.functions[external.function].c_str(), nodes++, 1});
  }
}

void Profile::record(size_t index, const Invocation& invocation) {
  const auto tasks = static_cast<uint64_t>(invocation.tasks);
  IngotCallProfile& call = calls_[index];
  call.invocations += 1;
  call.nanoseconds += invocation.nanoseconds;
  call.flops += static_cast<double>(invocation.flops);
  call.bytes += static_cast<double>(invocation.bytes);
  call.tasks += tasks;
  call.rounds += (tasks + invocation.threads - 1) / invocation.threads;
}

void Profile::reset() {
  for (IngotCallProfile& call : calls_) call = {call.kernel, call.nodes, call.node_count};
}

}  // namespace ingot::runtime
