#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <optional>
#include <thread>

#include "runtime/src/cpu/core_count.hpp"
#include "runtime/src/cpu/thread_pool.hpp"
#include "tests/runtime/fixture/pair.hpp"
#include "tests/runtime/floats.hpp"

namespace ingot::testing {
namespace {

using runtime::ThreadPool;

int32_t run_on(ThreadPool& pool, IngotKernel kernel, void* buffer, int64_t tasks, int64_t size = 0) {
  const int32_t status = pool.run({kernel, &buffer, &size, tasks, INGOT_SCRATCH_HEADER_BYTES});
  pool.rest();
  return status;
}

/// Adds one to each task's counter. Fails if the scratch header is left over from another call (sizes[0]).
int32_t tally(void* const* buffers, const int64_t* sizes, int64_t first, int64_t end, void* scratch) {
  int64_t& call = *static_cast<int64_t*>(scratch);
  if (call != 0 && call != sizes[0]) return 1;
  call = sizes[0];
  for (int64_t task = first; task < end; ++task) ++static_cast<int*>(buffers[0])[task];
  return 0;
}

/// Adds the number of tasks to a total.
int32_t measure(void* const* buffers, const int64_t* /*sizes*/, int64_t first, int64_t end,
                void* /*scratch*/) {
  *static_cast<std::atomic<int64_t>*>(buffers[0]) += end - first;
  return 0;
}

/// Returns only when sizes[0] threads are inside at once.
int32_t meet(void* const* buffers, const int64_t* sizes, int64_t /*first*/, int64_t /*end*/,
             void* /*scratch*/) {
  auto& arrived = *static_cast<std::atomic<int64_t>*>(buffers[0]);
  for (++arrived; arrived < sizes[0];) std::this_thread::yield();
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
    ThreadPool pool(threads);
    int wrong_calls = 0;
    for (int64_t call = 1; call <= 2000; ++call) {
      std::vector<int> counters(1 + (call * 7 % 211));
      const int32_t status = run_on(pool, tally, counters.data(), std::ssize(counters), call);
      if (status != 0 || std::ranges::count(counters, 1) != std::ssize(counters)) ++wrong_calls;
    }
    CHECK(wrong_calls == 0);
  }
}

TEST_CASE("tasks may outnumber 32 bits, and scratch lasts through a thread's part of a call") {
  ThreadPool pool(3);
  constexpr int64_t tasks = (int64_t{1} << 40) + 7;
  std::atomic<int64_t> total = 0;
  run_on(pool, measure, &total, tasks);
  CHECK(total == tasks);
  std::atomic<int64_t> fresh = 0;
  run_on(pool, count_fresh, &fresh, tasks);
  CHECK((fresh >= 1 && fresh <= 3));
}

TEST_CASE("every worker takes part, also after an idle spell") {
  constexpr int64_t threads = 4;
  ThreadPool pool(threads);
  for (int round = 0; round < 3; ++round) {
    std::atomic<int64_t> arrived = 0;
    run_on(pool, meet, &arrived, threads, threads);
    CHECK(arrived == threads);
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

TEST_CASE("a forked child, which has lost the workers, can still run and clean up") {
  std::optional<ThreadPool> pool(std::in_place, 3);
  std::atomic<int64_t> total = 0;
  run_on(*pool, measure, &total, 100);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  const pid_t child = fork();
  if (child == 0) {
    run_on(*pool, measure, &total, 100);
    pool.reset();
    _exit(total == 200 ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  CHECK(status == 0);
}

TEST_CASE("threads share a Model, each with its own Context") {
  const Model model(Pair().graph());
  std::atomic<int> wrong_runs = 0;
  {
    std::array<std::jthread, 4> callers;
    for (float value = 0; std::jthread & caller : callers) {
      caller = std::jthread([&, mine = ++value] {
        Context context(model, 2);
        for (int64_t count = 1; count <= 200; ++count) {
          if (values_of(context.run({rows(count, mine).view()})[0]).back() != 4 * mine) ++wrong_runs;
        }
      });
    }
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
