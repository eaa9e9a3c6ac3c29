#include "compiler/safety/capacity.hpp"

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

int64_t bytes_of(const Buffer& buffer) {
  constexpr int64_t alignment = 16;
  return round_up(
      std::clamp<int64_t>(buffer.extent->payload.integer, 0, largest_size) * size_of(buffer.dtype),
      alignment);
}

void refuse_more_than(int64_t limit, Scope scope, const Kernel& kernel) {
  int64_t bytes = 0;
  for (const Buffer& buffer : kernel.buffers) {
    if (buffer.scope == scope) bytes += bytes_of(buffer);
    if (bytes <= limit) continue;
    kernel.reject(
        buffer.position,
        fmt::format("{} brings {} memory to {} bytes, but the target allows {}", in_quotes(buffer.name),
                    scope == Scope::shared ? "a task's shared" : "a thread's local", bytes, limit));
  }
}

/// What `operation` needs and does not have, if anything.
std::string lack_of(Expr operation, const Kernel& kernel, const Target& target) {
  if (!target.gpu || !target.gpu->has_warps()) return "a CUDA target";
  if (kernel.thread_count() % Gpu::warp != 0) return fmt::format("a multiple of {} threads", Gpu::warp);
  if (operation.is(Op::mma)) return target.gpu->compute_capability < 80 ? "-arch=sm_80 or later" : "";
  const int64_t distance = operation[1]->payload.integer;
  return distance < 0 || distance >= Gpu::warp ? fmt::format("a distance below {}", Gpu::warp) : "";
}

void refuse_warp_operations(const Kernel& kernel, const Target& target) {
  for_each_statement(kernel.body, [&](const Stmt& stmt) {
    for (const Expr expr : {stmt.target, stmt.value}) {
      for (const Op op : {Op::shuffle, Op::mma}) {
        if (!expr.defined() || !expr->contains(op)) continue;
        for_each(op, expr, [&](Expr operation) {
          if (const std::string lack = lack_of(operation, kernel, target); !lack.empty())
            kernel.reject(stmt.position, fmt::format("{} needs {}", name_of(op), lack));
        });
      }
    }
  });
}

}  // namespace

int64_t local_bytes(const Kernel& kernel) {
  int64_t bytes = 0;
  for (const Buffer& buffer : kernel.buffers) bytes += buffer.scope == Scope::local ? bytes_of(buffer) : 0;
  return bytes;
}

/// On a CPU, threads become loops and shared buffers scratch memory, and local buffers lie on the stack of a
/// worker or of the caller. CUDA reserves local memory for every thread that the device could run at once.
void refuse_over_capacity(const Kernel& kernel, const Target& target) {
  const int64_t most_threads = target.gpu ? target.gpu->most_threads : 1024;
  const int64_t most_shared = target.gpu ? target.gpu->shared_bytes : 16 << 20;
  const int64_t most_local = target.gpu ? 64 << 10 : 256 << 10;
  const int64_t threads = kernel.thread_count();
  if (threads > most_threads) {
    kernel.reject(kernel.position,
                  fmt::format("a task has {} threads, but the target allows {}", threads, most_threads));
  }
  refuse_more_than(most_shared, Scope::shared, kernel);
  refuse_more_than(std::min(most_local, most_local_bytes_in_block / threads), Scope::local, kernel);
  refuse_warp_operations(kernel, target);
}

}  // namespace ingot
