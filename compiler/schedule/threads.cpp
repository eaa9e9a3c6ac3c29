#include "compiler/schedule/threads.hpp"

#include <cstdint>
#include <ingot/threads_register.hpp>
#include <string>

namespace ingot {
namespace {

constexpr int64_t fewest_parallel_cycles = 12000;  // for which waking other threads pays
constexpr int64_t shortest_task_cycles = 800;      // once a call wakes any threads, one more costs little
constexpr int64_t negligible_share = 16;           // of the threads' time, as one in so many

}  // namespace

Expr thread_count() { return max(size_named(std::string(runtime::threads_register)), 1); }

Tasks::Tasks(const Workload& work) : blocks_(work.blocks), units_(max(work.units, 1)), count_(blocks_) {
  const Expr fewest_units =
      select(blocks_ * work.cycles < fewest_parallel_cycles, units_,
             clamp(shortest_task_cycles * units_ / max(work.cycles, 1), work.fewest_units, units_));
  if (fewest_units == units_ || blocks_ == 0) return;

  // A thread is left out if the largest share would be as large with it.
  const Expr threads = thread_count();
  const auto largest_share = [&](Expr units, Expr takers) {
    return max(ceil_div(units, takers), fewest_units);
  };
  const Expr all = blocks_ * units_;
  const Expr even = largest_share(all, threads);
  // A share that lies within one block reads the operands of only that, so it may be a little larger.
  const Expr within = largest_share(units_, max(threads / max(blocks_, 1), 1));
  const Expr shares = select(blocks_ <= threads && within <= even + even / 8,
                             blocks_ * ceil_div(units_, within), ceil_div(all, even));
  per_thread_ = select(eq(shares, threads), max(blocks_ / threads, 1), 1);
  // Each part of a block repeats some of its work.
  const Expr fits = ceil_div(blocks_, threads) * threads <= blocks_ + blocks_ / (negligible_share - 1);
  count_ = select(fits, blocks_, shares * per_thread_);
}

void Tasks::emit(Code& code, Expr task, const Visit& visit) const {
  if (!per_thread_.defined()) return visit(task, std::nullopt);
  const Expr all = blocks_ * units_;
  // Tasks are mostly whole blocks, and the briefest would feel the divisions.
  const Expr from = code.let("begin", task * units_);
  const Expr to = code.let("end", (task + 1) * units_);
  code.branch(ne(count_, blocks_), [&] {
    // Within one thread's share, tasks meet where blocks do.
    const auto boundary = [&](Expr number, Expr ends_share) {
      const Expr even = code.let_index("even", number * all / count_, all + 1);
      return select(ends_share, even, (even + units_ / 2) / units_ * units_);
    };
    const Expr turn = code.let_index("turn", task % per_thread_, per_thread_);
    code.assign(from, boundary(task, eq(turn, 0)));
    code.assign(to, boundary(task + 1, eq(turn + 1, per_thread_)));
  });
  const Expr begin = code.let_index("begin", max(from, 0), all + 1);
  const Expr end = code.let_index("end", max(to, 0), all + 1);
  const Expr first_block = code.let_index("block", begin / units_, blocks_);
  code.loop("part", blocks_ == 1 ? 1 : ceil_div(end, units_) - first_block, [&](Expr part) {
    const Expr block = code.let_index("block", first_block + part, blocks_);
    const Expr first = code.let_index("first", max(begin - block * units_, 0), units_);
    const Expr others = code.let_index("others", min(end - block * units_, units_) - first - 1, units_);
    visit(block, Slice{first, others + 1});
  });
}

Slice Tasks::scaled(Code& code, Slice units, Expr length, Expr most) const {
  if (length == units_) return units;
  const Expr first = code.let_index("first", units.first * length / units_, most + 1);
  return {first, code.let_index("count", (units.first + units.count) * length / units_ - first, most + 1)};
}

}  // namespace ingot
