#include "compiler/schedule/gpu/runtime_kernels.hpp"

#include <ingot/library.h>

#include <algorithm>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ir/loop/code.hpp"
#include "compiler/ops/core/random.hpp"

namespace ingot::gpu {
namespace {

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

}  // namespace

std::vector<Kernel> with_copy_kernel(std::vector<Kernel> kernels, const Graph& graph, const Gpu& gpu) {
  const bool has_loop =
      std::ranges::any_of(graph.nodes, [](const Node& node) { return node.is<primitive::Loop>(); });
  if (has_loop && gpu.api == Gpu::Api::cuda) kernels.push_back(copy_kernel(gpu));
  return kernels;
}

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
