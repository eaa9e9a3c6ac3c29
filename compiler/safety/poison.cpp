#include "compiler/safety/guard.hpp"

#include <algorithm>
#include <limits>

#include "compiler/ir/loop/blocks.hpp"
#include "compiler/ir/loop/transforms.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

Stmt poisoning(const Buffer& buffer, Expr offset) {
  const Expr poison = is_float(buffer.dtype) ? Expr(std::numeric_limits<double>::quiet_NaN()) : Expr(-1);
  return {Stmt::Kind::store, buffer[offset], cast(buffer.dtype, poison)};
}

Block filling(const Kernel& kernel, const Buffer& buffer) {
  if (buffer.scope == Scope::shared) {
    const Expr round = counter("poison.round", ceil_div(buffer.extent, kernel.thread_count()));
    const Expr offset = round * kernel.thread_count() + kernel.thread;
    const Stmt inside{Stmt::Kind::branch, {}, offset < buffer.extent, {poisoning(buffer, offset)}};
    return {{Stmt::Kind::loop, round, {}, {inside}}};
  }
  constexpr int lanes = 8;
  const Expr offset = counter("poison.offset", buffer.extent);
  const Stmt loop{Stmt::Kind::loop, offset, {}, {poisoning(buffer, offset)}};
  return vectorized(loop, kernel.is_on_gpu() ? 1 : lanes).value_or(Block{loop});
}

/// Through its header a kernel can tell what an earlier task has left in scratch memory. So only a thread's
/// first task may poison that, and it takes the header's last slot to say that it has.
Block in_first_task(const Kernel& kernel, const Buffer& header, Block body) {
  const Expr is_done = header[header.extent - 1];
  for_each_statement(kernel.body, [&](const Stmt& stmt) {
    invariant(stmt.target != is_done, "the scratch header is full");
  });
  body.push_back({Stmt::Kind::store, is_done, cast(header.dtype, 1)});
  return {{Stmt::Kind::branch, {}, eq(is_done, 0), std::move(body)}};
}

}  // namespace

Kernel with_poisoned_buffers(Kernel kernel) {
  Block prologue;
  const auto fill = [&](Scope scope) {
    for (const Buffer& buffer : kernel.buffers) {
      if (buffer.scope == scope) append(prologue, filling(kernel, buffer));
    }
  };
  fill(Scope::shared);
  if (!prologue.empty()) prologue.push_back({Stmt::Kind::barrier});
  fill(Scope::scratch);
  const auto header = std::ranges::find(kernel.buffers, Scope::header, &Buffer::scope);
  if (header != kernel.buffers.end()) prologue = in_first_task(kernel, *header, std::move(prologue));
  fill(Scope::local);
  kernel.body.insert(kernel.body.begin(), prologue.begin(), prologue.end());
  return kernel;
}

}  // namespace ingot
