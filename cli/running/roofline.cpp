#include "cli/running/roofline.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <memory>
#include <system_error>
#include <thread>
#include <vector>

#include "compiler/support/error.hpp"
#include "compiler/support/stopwatch.hpp"

namespace ingot::cli {
namespace {

constexpr int64_t chains = 12;  // enough to hide the latency of two multiply-add units
constexpr int64_t streams = 8;  // one alone leaves memory's prefetchers idle
constexpr int64_t smallest_share = 16 << 10;
constexpr int64_t largest_working_set = 128 << 20;
constexpr int64_t spins_before_yielding = 100'000;  // some tens of microseconds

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

/// The least time in which every thread does the work once.
double best_seconds(int threads, const Workload& load, int trials) {
  std::atomic<int> arrivals = 0;
  const auto time_trials = [&](const std::stop_token& stop, int thread) {
    int awaited = 0;
    // It spins, as the runtime's workers do: waking from a sleep would add much to a trial.
    const auto meet = [&] {
      awaited += threads;
      ++arrivals;
      for (int64_t spins = 0; arrivals < awaited && !stop.stop_requested(); ++spins) {
        if (spins > spins_before_yielding) std::this_thread::yield();
      }
    };
    double best = std::numeric_limits<double>::infinity();
    for (int trial = 0; trial < trials; ++trial) {
      const Stopwatch stopwatch;
      meet();
      [[maybe_unused]] const volatile float result = widest_probe().work(load, thread);
      meet();
      best = std::min(best, stopwatch.seconds());
    }
    return best;
  };
  std::vector<std::jthread> workers;
  try {
    for (int thread = 1; thread < threads; ++thread) workers.emplace_back(time_trials, thread);
  } catch (const std::system_error& error) {
    refuse("cannot start {} threads to measure this machine: {}", threads, error.what());
  }
  return time_trials({}, 0);
}

/// Zeros, on huge pages as the runtime's large blocks are.
std::unique_ptr<std::byte, void (*)(void*)> allocate(size_t bytes) {
  constexpr size_t huge_page = 2 << 20;
  bytes = (bytes + huge_page - 1) / huge_page * huge_page;
  void* memory = std::aligned_alloc(huge_page, bytes);
  if (memory == nullptr) throw std::bad_alloc();
  madvise(memory, bytes, MADV_HUGEPAGE);
  return {static_cast<std::byte*>(std::memset(memory, 0, bytes)), std::free};
}

}  // namespace

Roofline::Roofline(int threads, double most_bytes) {
  constexpr int64_t rounds = 200'000;
  flops_a_second_ = static_cast<double>(2 * widest_probe().lanes * chains * rounds * threads) /
                    best_seconds(threads, {.rounds = rounds}, 60);

  const double limit = std::min<double>(most_bytes, largest_working_set);
  int64_t largest_share = smallest_share;
  while (static_cast<double>(2 * largest_share * threads) <= limit) largest_share *= 2;
  const auto memory = allocate(largest_share * threads);
  for (int64_t share = smallest_share; share <= largest_share; share *= 2) {
    const int64_t passes = std::max<int64_t>(1, (16 << 20) / share);
    const auto working_set = static_cast<double>(share * threads);
    bandwidths_[working_set] =
        working_set * static_cast<double>(passes) / best_seconds(threads, {passes, memory.get(), share}, 8);
  }
}

double Roofline::bytes_a_second(double working_set) const {
  // The next smaller set, which is no slower, so that a floor stays a floor.
  const auto above = bandwidths_.upper_bound(working_set);
  return (above == bandwidths_.begin() ? above : std::prev(above))->second;
}

}  // namespace ingot::cli
