// What the tests of tasks and of worker pools both use.
#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <thread>

#include "runtime/os/task_scheduler.hpp"

namespace ingot::testing {

using runtime::Heap;
using runtime::TaskScheduler;

inline std::shared_ptr<runtime::WorkerPool> workers(size_t threads) {
  return std::make_shared<runtime::WorkerPool>(threads);
}

inline int32_t run_on(TaskScheduler& scheduler, IngotKernel kernel, void* buffer, int64_t tasks,
                      int64_t size = 0) {
  const int32_t status = scheduler.run({kernel, &buffer, &size, tasks, INGOT_SCRATCH_HEADER_BYTES});
  scheduler.rest();
  return status;
}

/// Adds one to each task's counter. Fails if the scratch header is left over from another call (sizes[0]).
inline int32_t tally(void* const* buffers, const int64_t* sizes, int64_t first, int64_t end, void* scratch) {
  int64_t& call = *static_cast<int64_t*>(scratch);
  if (call != 0 && call != sizes[0]) return 1;
  call = sizes[0];
  for (int64_t task = first; task < end; ++task) ++static_cast<int*>(buffers[0])[task];
  return 0;
}

/// Returns only when sizes[0] threads are inside at once.
inline int32_t meet(void* const* buffers, const int64_t* sizes, int64_t /*first*/, int64_t /*end*/,
                    void* /*scratch*/) {
  auto& arrived = *static_cast<std::atomic<int64_t>*>(buffers[0]);
  for (++arrived; arrived < sizes[0];) std::this_thread::yield();
  return 0;
}

/// TSan does not support starting a thread in the child of a process that has several.
#ifdef __SANITIZE_THREAD__
inline constexpr bool can_fork = false;
#else
inline constexpr bool can_fork = true;
#endif

bool holds_in_a_child(const auto& claim) {
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);  // a hang fails too
    [&]() noexcept { _exit(claim() ? 0 : 1); }();
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status == 0;
}

}  // namespace ingot::testing
