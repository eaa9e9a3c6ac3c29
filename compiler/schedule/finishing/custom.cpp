#include "compiler/schedule/finishing/finishing.hpp"

#include "compiler/ir/expr/expansions.hpp"
#include "compiler/ir/loop/transforms.hpp"
#include "compiler/schedule/gpu/placement.hpp"

namespace ingot {

namespace {

void drop_barriers(Block& block) {
  std::erase_if(block, [](const Stmt& stmt) { return stmt.kind == Stmt::Kind::barrier; });
  for (Stmt& stmt : block) {
    drop_barriers(stmt.body);
    drop_barriers(stmt.otherwise);
  }
}

}  // namespace

Call fitted_to_target(Call call, const Target& target, bool is_plain) {
  // A lone thread has nobody to wait for, and PoCL can abort on its barriers.
  if (call.kernel.thread_count() == 1) drop_barriers(call.kernel.body);
  const bool is_for_gpu = target.gpu && gpu::can_run(call, *target.gpu);
  if (is_for_gpu || !is_plain) {
    Rewriter approximate = approximating_functions();
    call.kernel = rewritten(std::move(call.kernel), std::ref(approximate));
  }
  if (is_for_gpu) {
    return call.kernel.is_on_gpu() ? std::move(call)
                                   : gpu::with_tasks_as_threads(std::move(call), *target.gpu);
  }
  if (call.kernel.is_on_gpu()) {
    call.kernel = with_threads_as_loops(std::move(call.kernel));
    call.scratch_bytes = substituting(call.kernel.sizes, call.sizes)(scratch_offsets(call.kernel).back());
  }
  return call;
}

}  // namespace ingot
