#include "compiler/safety/dry_run.hpp"

#include <utility>

#include "compiler/ir/loop/blocks.hpp"
#include "compiler/safety/bounds.hpp"

namespace ingot {

DryRun::DryRun(const Kernel& kernel, const std::unordered_map<Expr, int64_t>& sizes) : kernel_(kernel) {
  for (const auto& [size, value] : sizes) set(size, value);
}

Trace DryRun::run(int64_t task, int64_t thread, int64_t rounds, int64_t steps) {
  rounds_ = rounds;
  steps_left_ = steps;
  set(kernel_.task, task);
  if (kernel_.is_on_gpu()) set(kernel_.thread, thread);
  Interpreter::run(kernel_.body);
  trace_.stops.push_back({nullptr, steps_left_ >= 0});
  return std::exchange(trace_, {});
}

void DryRun::observe(const Stmt& stmt) {
  const auto [entry, is_new] = accesses_.try_emplace(&stmt);
  if (is_new) entry->second = accesses_of(stmt);
  for (const Expr access : entry->second) {
    const Lanes& offset = evaluate(access[0]);
    const Lanes& mask = evaluate(access[1]);
    for (int lane = 0; lane < access->lanes; ++lane) {
      const auto position = offset.integer(lane);
      if (position && mask.integer(lane) == 1)
        trace_.visits.push_back({&stmt, access, *position, trace_.stops.size()});
    }
    steps_left_ -= access->lanes;
  }
  if (stmt.kind == Stmt::Kind::barrier) trace_.stops.push_back({&stmt});
  if (stmt.kind <= Stmt::Kind::assign && stmt.target.is(Op::counter)) {
    const auto value = evaluate(stmt.value).integer(0);
    const auto extent = evaluate(stmt.target[0]).integer(0);
    if (value && (*value < 0 || (extent && *value >= *extent)))
      trace_.broken_promises.push_back({&stmt, stmt.target, *value});
  }
}

void DryRun::observe_skipped(const Stmt& stmt) {
  if (has_barrier(stmt.body) || has_barrier(stmt.otherwise)) trace_.stops.push_back({&stmt, false});
}

}  // namespace ingot
