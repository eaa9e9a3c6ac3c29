#include "cli/running/roofline.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>

#include "compiler/support/stopwatch.hpp"
#include "runtime/os/thread_pool.hpp"

namespace ingot::cli {
namespace {

constexpr int64_t chains = 12;  // enough to hide the latency of two multiply-add units
constexpr int64_t streams = 8;  // one alone leaves memory's prefetchers idle
constexpr int64_t smallest_share = 16 << 10;
constexpr int64_t largest_working_set = 128 << 20;

using Floats4 [[gnu::vector_size(16)]] = float;
using Floats8 [[gnu::vector_size(32)]] = float;
using Floats16 [[gnu::vector_size(64)]] = float;

/// One thread's work: some rounds of arithmetic, or some passes over its share of memory.
struct Workload {
  int64_t rounds = 0;
  std::byte* memory = nullptr;
  int64_t share = 0;
};

/// Gives a result that depends on all the work, so that none can be optimised away.
template <class Vector>
[[gnu::always_inline]] inline float work(const Workload& load, int64_t thread) {
  constexpr int64_t bytes = sizeof(Vector);
  std::array<Vector, chains> sums{};
#pragma GCC unroll 16
  for (int64_t i = 0; i < chains; ++i) sums[i] = Vector{} + static_cast<float>(thread + i);
  if (load.memory == nullptr) {
    for (int64_t round = 0; round < load.rounds; ++round) {
#pragma GCC unroll 16
      for (Vector& sum : sums) sum = (sum * 0.5F) + 0.75F;
    }
  } else {
    const auto* vectors = reinterpret_cast<const Vector*>(load.memory + (thread * load.share));
    const int64_t length = load.share / bytes / streams;
    for (int64_t round = 0; round < load.rounds; ++round) {
      for (int64_t at = 0; at < length; ++at) {
#pragma GCC unroll 16
        for (int64_t i = 0; i < streams; ++i) sums[i] += vectors[(i * length) + at];
      }
    }
  }
  Vector total{};
#pragma GCC unroll 16
  for (const Vector& sum : sums) total += sum;
  float result = 0;
  for (size_t lane = 0; lane < bytes / sizeof(float); ++lane) result += total[lane];
  return result;
}

struct Probe {
  int64_t lanes;
  float (*work)(const Workload&, int64_t thread);
};

float work_128(const Workload& load, int64_t thread) { return work<Floats4>(load, thread); }

#ifdef __x86_64__
[[gnu::target("avx2,fma")]] float work_256(const Workload& load, int64_t thread) {
  return work<Floats8>(load, thread);
}
[[gnu::target("avx512f")]] float work_512(const Workload& load, int64_t thread) {
  return work<Floats16>(load, thread);
}
#endif

Probe widest_probe() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512f")) return {16, work_512};
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return {8, work_256};
#endif
  return {4, work_128};
}

/// The least time in which every thread does the work once. The model's kernels run on the same kind of pool.
double best_seconds(runtime::ThreadPool& pool, Workload load, int trials) {
  const IngotKernel kernel = [](void* const* buffers, const int64_t*, int64_t first, int64_t end, void*) {
    float result = 0;
    for (int64_t thread = first; thread < end; ++thread) {
      result += widest_probe().work(*static_cast<const Workload*>(buffers[0]), thread);
    }
    return static_cast<int32_t>(result < 0);
  };
  const std::array<void*, 1> buffers{&load};
  double best = std::numeric_limits<double>::infinity();
  for (int trial = 0; trial < trials; ++trial) {
    const Stopwatch stopwatch;
    pool.run(
        {.kernel = kernel, .buffers = buffers.data(), .tasks = static_cast<int64_t>(pool.thread_count())});
    best = std::min(best, stopwatch.seconds());
  }
  return best;
}

}  // namespace

Roofline::Roofline(int threads, double most_bytes) {
  runtime::Heap heap;
  runtime::ThreadPool pool(threads, heap);
  constexpr int64_t rounds = 200'000;
  flops_a_second_ = static_cast<double>(2 * widest_probe().lanes * chains * rounds * threads) /
                    best_seconds(pool, {.rounds = rounds}, 60);

  const double limit = std::min<double>(most_bytes, largest_working_set);
  int64_t largest_share = smallest_share;
  while (static_cast<double>(2 * largest_share * threads) <= limit) largest_share *= 2;
  runtime::Block memory;
  std::memset(memory.reserve(heap, largest_share * threads), 0, largest_share * threads);
  for (int64_t share = smallest_share; share <= largest_share; share *= 2) {
    const int64_t passes = std::max<int64_t>(1, (16 << 20) / share);
    const auto working_set = static_cast<double>(share * threads);
    bandwidths_[working_set] =
        working_set * static_cast<double>(passes) / best_seconds(pool, {passes, memory.data(), share}, 8);
  }
}

double Roofline::bytes_a_second(double working_set) const {
  // The next smaller set, which is no slower, so that a floor stays a floor.
  const auto above = bandwidths_.upper_bound(working_set);
  return (above == bandwidths_.begin() ? above : std::prev(above))->second;
}

}  // namespace ingot::cli
