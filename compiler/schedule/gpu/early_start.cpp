#include "compiler/schedule/gpu/placement.hpp"

#include <algorithm>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/target/gpu_cost_model.hpp"

namespace ingot::gpu {
namespace {

bool touches_arguments(const Kernel& kernel, const Stmt& outer) {
  bool found = false;
  const auto visit = [&](Expr load) {
    found = found || std::ranges::find(kernel.buffers, load->name, &Buffer::name)->is_argument();
  };
  for_each_statement({outer}, [&](const Stmt& stmt) {
    for (const Expr expr : {stmt.target, stmt.value}) {
      if (expr.defined() && !found) for_each(Op::load, expr, visit);
    }
  });
  return found;
}

}  // namespace

Call with_early_start(Call call, const Gpu& gpu) {
  if (!gains_from_early_start(gpu, estimate(call.flops), estimate(call.bytes))) return call;
  Block& body = call.kernel.body;
  const auto first =
      std::ranges::find_if(body, [&](const Stmt& stmt) { return touches_arguments(call.kernel, stmt); });
  body.insert(first, {Stmt::Kind::follow});

  return call;
}

}  // namespace ingot::gpu
