#include "compiler/schedule/custom.hpp"

#include "compiler/expr/approximations.hpp"
#include "compiler/loop/serialize_threads.hpp"
#include "compiler/schedule/gpu/placement.hpp"

namespace ingot {

Call fitted_to_target(Call call, const Target& target, bool is_plain) {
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
