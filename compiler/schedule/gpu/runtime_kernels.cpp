#include "compiler/schedule/gpu/placement.hpp"

#include <ingot/library.h>

#include <algorithm>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ir/loop/code.hpp"
#include "compiler/ops/core/random.hpp"

namespace ingot::gpu {
namespace {

/// Does several of a loop's short copies at once. The driver takes longer for each than this does for all.
Kernel copy_kernel(const Gpu& gpu) {
  Code code;
  Exprs counts;
  std::vector<std::pair<Buffer, Buffer>> copies;
  for (int slot = 0; slot < INGOT_COPY_SLOTS; ++slot) {
    const Expr count = counts.emplace_back(size_named(code.fresh_name("count")));
    const Buffer to = code.buffer("to", DType::uint32, count, Scope::output);
    copies.emplace_back(to, code.buffer("from", DType::uint32, count, Scope::input));
  }
  Expr longest = 0;
  for (const Expr count : counts) longest = max(longest, count);
  const Expr block = code.tasks(ceil_div(longest, INGOT_COPY_THREADS));
  const Expr i = block * INGOT_COPY_THREADS + code.threads(INGOT_COPY_THREADS);
  if (gpu.has_early_starts()) code.follow();
  Exprs words;  // all loads are under way before the first store waits for one
  for (const auto& [to, from] : copies)
    words.push_back(code.let("word", predicated(from[i], i < from.extent)));
  for (size_t slot = 0; slot < copies.size(); ++slot)
    code.store(predicated(copies[slot].first[i], i < counts[slot]), words[slot]);
  Kernel kernel = code.finish(INGOT_COPY_KERNEL);
  kernel.sizes = counts;
  return kernel;
}

/// Draws the key of a random operator on the device. A caller's CUDA graph replays a run with the same
/// arguments, so a key from the host would repeat.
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

}  // namespace

std::vector<Kernel> runtime_kernels(const Graph& graph, const Gpu& gpu, bool has_keys) {
  if (gpu.api != Gpu::Api::cuda) return {};
  std::vector<Kernel> kernels;
  if (std::ranges::any_of(graph.nodes, &Node::is<primitive::Loop>)) kernels.push_back(copy_kernel(gpu));
  if (has_keys) kernels.push_back(draw_kernel());
  return kernels;
}

}  // namespace ingot::gpu
