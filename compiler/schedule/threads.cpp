#include "compiler/schedule/threads.hpp"

#include <cstdint>
#include <ingot/threads_register.hpp>
#include <string>

namespace ingot {
namespace {

constexpr int64_t most_threads = 1024;
constexpr int64_t fewest_parallel_cycles = 12000;  // for which waking other threads pays
constexpr int64_t cycles_to_start_task = 200;
/// Once a call wakes any threads, a further one costs little.
constexpr int64_t shortest_slice_cycles = 800;

Expr thread_count() { return clamp(size_named(std::string(runtime::threads_register)), 1, most_threads); }

}  // namespace

Expr slices_for_threads(const Workload& work) {
  const Expr threads = thread_count();
  const Expr tasks = max(work.tasks, 1);
  const Expr most = select(tasks * work.cycles < fewest_parallel_cycles, 1,
                           max(min(work.units, work.cycles / shortest_slice_cycles), 1));
  if (most == 1) return 1;
  const auto fitting = [&](int64_t rounds) { return clamp(rounds * threads / tasks, 1, most); };
  const auto time_with = [&](Expr slices) {
    return ceil_div(tasks * slices, threads) *
           (work.cycles / slices + work.repeated_cycles + cycles_to_start_task);
  };
  // A count of tasks is mostly a power of two, or three times one. For any other, the last of many rounds
  // matters little.
  Expr best = fitting(1);
  Expr least_time = time_with(best);
  for (const int64_t rounds : {3, 8}) {
    const Expr time = time_with(fitting(rounds));
    best = select(time < least_time, fitting(rounds), best);
    least_time = min(time, least_time);
  }
  return best;
}

Share even_share(Code& code, Expr units, Expr shares, Expr number, Expr most) {
  if (shares == 1) return {0, units};
  const Expr first = code.let_index("first", number * units / shares, most);
  return {first, code.let_index("count", (number + 1) * units / shares - first, most + 1)};
}

}  // namespace ingot
