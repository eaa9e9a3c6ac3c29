#include "compiler/ir/loop/transforms.hpp"

namespace ingot {

Kernel with_tasks_as_threads(Kernel kernel, int64_t threads) {
  const Expr block = counter("gpu.block", ceil_div(kernel.task_count(), threads));
  kernel.thread = counter("gpu.thread", threads);
  const Expr task = block * threads + kernel.thread;
  kernel.body.insert(kernel.body.begin(), {Stmt::Kind::let, kernel.task, task});
  kernel.body = {{Stmt::Kind::branch, {}, task < kernel.task_count(), std::move(kernel.body)}};
  kernel.task = block;
  return kernel;
}

}  // namespace ingot
