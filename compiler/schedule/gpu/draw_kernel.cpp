#include "compiler/schedule/gpu/draw_kernel.hpp"

#include <ingot/library.h>

#include "compiler/ir/loop/code.hpp"
#include "compiler/ops/core/random.hpp"

namespace ingot::gpu {

Kernel draw_kernel() {
  Code code;
  const Expr key = size_named(code.fresh_name("key"));
  const Buffer state = code.buffer("state", DType::uint64, 2, Scope::output);
  code.threads(1);
  const Expr count = code.let("count", state[1] + 1);
  code.store(state[1], count);
  code.store(state[0], scrambled(cast(DType::uint64, key) + scrambled(count)) >> 8);
  Kernel kernel = code.finish(INGOT_DRAW_KERNEL);
  kernel.sizes = {key};
  return kernel;
}

}  // namespace ingot::gpu
