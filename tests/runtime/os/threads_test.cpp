#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <optional>
#include <set>
#include <thread>

#include "runtime/os/process.hpp"
#include "runtime/os/task_scheduler.hpp"
#include "tests/runtime/fixture/pair.hpp"
#include "tests/runtime/floats.hpp"
#include "tests/runtime/os/scheduling.hpp"

namespace ingot::testing {
namespace {

/// Adds the number of tasks to a total.
int32_t measure(void* const* buffers, const int64_t* /*sizes*/, int64_t first, int64_t end,
                void* /*scratch*/) {
  *static_cast<std::atomic<int64_t>*>(buffers[0]) += end - first;
  return 0;
}

/// Counts the threads that find their scratch header zero.
int32_t count_fresh(void* const* buffers, const int64_t* /*sizes*/, int64_t /*first*/, int64_t /*end*/,
                    void* scratch) {
  if ((*static_cast<int64_t*>(scratch))++ == 0) ++*static_cast<std::atomic<int64_t>*>(buffers[0]);
  return 0;
}

}  // namespace

TEST_CASE("every task runs once, with any number of threads") {
  for (const size_t threads : {1, 2, 3, 16}) {
    Heap heap;
    TaskScheduler scheduler(workers(threads), threads, heap);
    int wrong_calls = 0;
    for (int64_t call = 1; call <= 2000; ++call) {
      std::vector<int> counters(1 + (call * 7 % 211));
      const int32_t status = run_on(scheduler, tally, counters.data(), std::ssize(counters), call);
      if (status != 0 || std::ranges::count(counters, 1) != std::ssize(counters)) ++wrong_calls;
    }
    CHECK(wrong_calls == 0);
  }
}

TEST_CASE("tasks may outnumber 32 bits, and scratch lasts through a thread's part of a call") {
  Heap heap;
  TaskScheduler scheduler(workers(3), 3, heap);
  constexpr int64_t tasks = (int64_t{1} << 40) + 7;
  std::atomic<int64_t> total = 0;
  run_on(scheduler, measure, &total, tasks);
  CHECK(total == tasks);
  std::atomic<int64_t> fresh = 0;
  run_on(scheduler, count_fresh, &fresh, tasks);
  CHECK((fresh >= 1 && fresh <= 3));
}

TEST_CASE("a call that could be cancelled still runs every task once, forwards and backwards") {
  const IngotCancellation never{};
  for (const size_t threads : {1, 3}) {
    Heap heap;
    TaskScheduler scheduler(workers(threads), threads, heap);
    for (int64_t call = 1; call <= 200; ++call) {
      std::vector<int> counters(1 + (call * 7 % 211));
      void* buffer = counters.data();
      REQUIRE(scheduler.run(
                  {tally, &buffer, &call, std::ssize(counters), INGOT_SCRATCH_HEADER_BYTES, &never}) == 0);
      REQUIRE(std::ranges::count(counters, 1) == std::ssize(counters));
    }
  }
}

TEST_CASE("a cancellation stops a call between its tasks") {
  const IngotKernel cancel_and_measure = [](void* const* buffers, const int64_t* sizes, int64_t first,
                                            int64_t end, void* scratch) {
    ingot_cancel(static_cast<IngotCancellation*>(buffers[1]));
    return measure(buffers, sizes, first, end, scratch);
  };
  for (const size_t threads : {1, 3}) {
    Heap heap;
    TaskScheduler scheduler(workers(threads), threads, heap);
    IngotCancellation cancellation{};
    std::atomic<int64_t> done = 0;
    const std::array<void*, 2> buffers{&done, &cancellation};
    CHECK(scheduler.run({cancel_and_measure, buffers.data(), nullptr, 3200, 0, &cancellation}) ==
          runtime::cancelled_status);
    CHECK(done < 1600);
  }
}

TEST_CASE("every worker takes part, also after an idle spell") {
  constexpr int64_t threads = 4;
  Heap heap;
  TaskScheduler scheduler(workers(threads), threads, heap);
  for (int round = 0; round < 3; ++round) {
    std::atomic<int64_t> arrived = 0;
    run_on(scheduler, meet, &arrived, threads, threads);
    CHECK(arrived == threads);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

TEST_CASE("a forked child starts workers of its own, or cleans up without" * doctest::skip(!can_fork)) {
  Heap heap;
  std::optional<TaskScheduler> scheduler(std::in_place, workers(3), 3, heap);
  const auto all_meet = [&] {
    std::atomic<int64_t> arrived = 0;
    run_on(*scheduler, meet, &arrived, 3, 3);
    return arrived == 3;
  };
  REQUIRE(all_meet());
  for (const bool runs : {true, false}) {
    CHECK(holds_in_a_child([&] {
      const bool is_right = !runs || (all_meet() && holds_in_a_child(all_meet));
      scheduler.reset();
      return is_right;
    }));
  }
  CHECK(all_meet());
}

TEST_CASE("a forked child uses its parent's Model and Context, and loads another" *
          doctest::skip(!can_fork)) {
  const Pair pair;
  const Model model(pair.graph());
  Context inherited(model, 2);
  const auto is_right = [](Context& context) {
    return values_of(context.run({rows(500).view()})[0]).back() == 4;
  };
  REQUIRE(is_right(inherited));
  CHECK(holds_in_a_child([&] {
    Context made(model, 2);
    Context loaded(Model(pair.graph()), 2);
    return is_right(inherited) && is_right(made) && is_right(loaded);
  }));
  CHECK(is_right(inherited));
}

TEST_CASE("a forked child draws other keys than its parent, unless the Context was seeded" *
          doctest::skip(!can_fork)) {
  // A check that always fails shows the key in its message.
  Context context{Model(Pair({R"({
    "sizes": ["n", "elements", "key"],
    "steps": [{"op": "draw", "to": "key"}, {"op": "check", "condition": 0, "message": "{}", "values": ["key"]}]
  })"})
                            .graph())};
  const auto draw = [&] { return failure_of([&] { context.run({rows(1).view()}); }); };
  const TemporaryFolder folder;
  const auto draw_in_a_child = [&] {
    REQUIRE(holds_in_a_child([&] {
      replace_file(folder.path("key"), draw());
      return true;
    }));
    return contents_of(folder.path("key"));
  };
  CHECK(std::set{draw_in_a_child(), draw_in_a_child(), draw()}.size() == 3);
  context.seed(1);
  CHECK(std::set{draw_in_a_child(), draw_in_a_child(), draw()}.size() == 1);
}

TEST_CASE("threads share Models, each with its own Contexts, while others are loaded and released") {
  const Pair pair;
  const Model scaling(pair.graph());
  const Model filtering(Pair({positives_patch}).graph());
  std::atomic<int> wrong_runs = 0;
  const auto serve = [&](int caller) {
    const auto mine = static_cast<float>(caller + 1);
    Context scaler(scaling, 1 + (caller % 3));
    Context filter(filtering, 1);
    for (int call = 0; call < 200; ++call) {
      if (call == 100) scaler = Context(Model(pair.graph()), 2);
      if (call % 30 == caller) scaler.release_arena();
      const Floats x = rows(((call * 37) + caller) % 101, mine);
      Values scaled = x.values;
      for (size_t i = 0; i < scaled.size(); ++i) scaled[i] *= static_cast<float>(1 + (i % 4));
      if (values_of(scaler.run({x.view()})[0]) != scaled) ++wrong_runs;
      if (values_of(filter.run({x.view()})[0]) != x.values) ++wrong_runs;
    }
  };
  {
    std::array<std::jthread, 8> callers;
    for (int caller = 0; caller < std::ssize(callers); ++caller)
      callers[caller] = std::jthread(serve, caller);
  }
  CHECK(wrong_runs == 0);
}

TEST_CASE("cgroup quotas limit the cores") {
  const TemporaryFolder root;
  const auto put = [&](const std::string& name, std::string_view text) {
    replace_file(root.path(name), text);
  };
  const auto limit = [&] { return runtime::cgroup_core_limit(root.path()); };
  CHECK_FALSE(limit());

  SUBCASE("version 2 takes the tightest ancestor") {
    put("proc/self/cgroup", "0::/pod/app\n");
    put("sys/fs/cgroup/pod/app/cpu.max", "max 100000\n");
    CHECK_FALSE(limit());
    put("sys/fs/cgroup/pod/cpu.max", "350000 100000\n");
    CHECK(limit() == 3);
    put("sys/fs/cgroup/cpu.max", "20000 100000\n");
    CHECK(limit() == 1);
  }
  SUBCASE("version 1, with the container's group mounted as the root") {
    put("proc/self/cgroup", "5:cpuset:/\n4:cpu,cpuacct:/docker/abc\n");
    put("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
    put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    CHECK_FALSE(limit());
    put("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n");
    CHECK(limit() == 2);
  }
}

}  // namespace ingot::testing
