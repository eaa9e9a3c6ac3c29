#include "runtime/os/worker_pool.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <filesystem>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "tests/runtime/fixture/pair.hpp"
#include "tests/runtime/floats.hpp"
#include "tests/runtime/os/scheduling.hpp"

namespace ingot::testing {
namespace {

using runtime::Team;

void do_nothing(void* /*work_data*/, size_t /*seat*/) {}

/// Hangs unless so many threads come.
bool all_meet(TaskScheduler& scheduler, int64_t threads) {
  std::atomic<int64_t> arrived = 0;
  run_on(scheduler, meet, &arrived, threads, threads);
  return arrived == threads;
}

std::ptrdiff_t threads_of_process() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
}

bool scales(Context& context, const Cancellation* cancellation = nullptr) {
  const Floats x = rows(500);
  std::array<DLTensor, 1> outputs{};
  context.run(std::array{x.view()}, outputs, {.cancellation = cancellation});
  return values_of(outputs[0]).back() == 4;
}

}  // namespace

TEST_CASE("schedulers take turns with one pool, which starts only the workers that a call needs" *
          doctest::skip(!can_fork)) {
  // A child has no thread left that an earlier test has joined but the system still lists.
  CHECK(holds_in_a_child([] {
    Heap heap;
    const auto pool = workers(64);
    TaskScheduler first(pool, 64, heap);
    TaskScheduler second(pool, 64, heap);
    return all_meet(first, 3) && all_meet(second, 3) && all_meet(first, 2) && threads_of_process() == 3 &&
           all_meet(second, 5) && all_meet(first, 5) && threads_of_process() == 5;
  }));
}

TEST_CASE("workers go from one scheduler to the next, awake or asleep, and outlive each") {
  Heap heap;
  const auto pool = workers(4);
  TaskScheduler lasting(pool, 4, heap);
  for (int round = 0; round < 12; ++round) {
    TaskScheduler brief(pool, 3, heap);
    CHECK(all_meet(brief, 3));
    if (round % 3 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(5));
    if (round % 2 == 0) CHECK(all_meet(lasting, 4));
  }
}

TEST_CASE("teams that run at once divide the threads, and get them back") {
  const auto pool = workers(8);
  Team first(pool, 8, do_nothing, nullptr);
  Team second(pool, 8, do_nothing, nullptr);
  // A seat may be out of use for a moment, until the worker that another team took has left it.
  const auto settles_at = [](Team& team, size_t wanted, size_t expected) {
    while (team.gather(wanted) < expected) std::this_thread::yield();
    return team.gather(wanted) == expected;
  };
  CHECK(first.gather(8) == 8);
  CHECK(second.gather(2) == 1);  // it does not wait
  CHECK(first.gather(8) == 6);
  CHECK(second.gather(2) == 2);
  CHECK(first.gather(3) == 3);
  CHECK(settles_at(second, 8, 3));  // until the first one's next call
  CHECK(first.gather(8) == 4);
  CHECK(settles_at(second, 8, 4));
  first.rest();
  CHECK(settles_at(second, 8, 8));
  second.rest();
  CHECK(settles_at(first, 8, 8));
}

TEST_CASE("every task runs once while callers share a pool, cancel, and come and go") {
  std::atomic<int> wrong_calls = 0;
  const auto serve = [&](const std::shared_ptr<runtime::WorkerPool>& pool, int64_t caller) {
    const IngotCancellation cancelled{1};
    Heap heap;
    std::optional<TaskScheduler> scheduler;
    for (int64_t call = 1; call <= 600; ++call) {
      if (call % 50 == 1) scheduler.emplace(pool, 2 + ((call + caller) % 5), heap);
      if (call % 97 == caller) std::this_thread::sleep_for(std::chrono::milliseconds(1));
      const bool cancels = call % 13 == caller;
      std::vector<int> counters(1 + (call * 7 % (call % 2 == 0 ? 211 : 5)));
      void* buffer = counters.data();
      const int32_t status = scheduler->run({tally, &buffer, &call, std::ssize(counters),
                                             INGOT_SCRATCH_HEADER_BYTES, cancels ? &cancelled : nullptr});
      if (status != (cancels ? runtime::cancelled_status : 0) ||
          std::ranges::count(counters, cancels ? 0 : 1) != std::ssize(counters)) {
        ++wrong_calls;
      }
      if (call % 3 == 0) scheduler->rest();
    }
  };
  {
    std::array<std::jthread, 3> callers;
    const auto pool = workers(6);  // which the last caller to end destroys
    for (int64_t caller = 0; caller < std::ssize(callers); ++caller) {
      callers[caller] = std::jthread(serve, pool, caller);
    }
  }
  CHECK(wrong_calls == 0);
}

TEST_CASE("a child has the whole pool, though others were using it at the fork" * doctest::skip(!can_fork)) {
  Heap heap;
  const auto pool = workers(3);
  std::optional<TaskScheduler> idle(std::in_place, pool, 3, heap);
  REQUIRE(all_meet(*idle, 3));
  Team running(pool, 3, do_nothing, nullptr);
  std::atomic<bool> is_busy = false;
  const std::jthread busy([&](const std::stop_token& stop) {
    for (Team team(pool, 3, do_nothing, nullptr); !stop.stop_requested(); team.rest()) {
      team.gather(3);
      is_busy = true;
    }
  });
  while (!is_busy) std::this_thread::yield();  // ASan's allocator must be at rest for a fork
  for (int round = 0; round < 8; ++round) {
    running.gather(2);
    CHECK(holds_in_a_child([&] {
      if (round % 2 == 0) running.rest();  // as when an external function forks
      const bool is_right = all_meet(*idle, 3);
      idle.reset();
      TaskScheduler made(pool, 3, heap);
      return is_right && all_meet(made, 3);
    }));
  }
}

TEST_CASE("Contexts of any Models share a WorkerPool, and keep it alive") {
  const Model scaling(Pair().graph());
  std::optional<WorkerPool> pool(std::in_place, 3);
  CHECK(pool->thread_count() == 3);
  Context whole(scaling, {.worker_pool = &*pool});
  Context fewer(Model(Pair({positives_patch}).graph()), {.threads = 2, .worker_pool = &*pool});
  Context capped(scaling, {.threads = 9, .worker_pool = &*pool});
  CHECK(std::array{whole.thread_count(), fewer.thread_count(), capped.thread_count()} == std::array{3, 2, 3});

  const IngotThreadPool host{[](void*, size_t, IngotJob*, void*) {}};
  CHECK_FAILS(Context(scaling, {.thread_pool = host, .worker_pool = &*pool}), "not both");
  CHECK_FAILS(Context(scaling, {.threads = -1, .worker_pool = &*pool}), "given -1");
  CHECK_FAILS(WorkerPool(1025), "1 to 1024 threads");

  pool.reset();
  Cancellation cancellation;
  cancellation.cancel();
  CHECK_FAILS(scales(whole, &cancellation), "cancelled");
  CHECK(scales(capped));
  CHECK(values_of(fewer.run({rows(500).view()})[0]) == rows(500).values);
  CHECK(scales(whole));
}

}  // namespace ingot::testing
