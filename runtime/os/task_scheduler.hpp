// Spreads the tasks of a kernel call over threads.
#pragma once

#include <ingot/ingot.h>
#include <ingot/library.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "runtime/os/memory.hpp"
#include "runtime/os/task_share.hpp"
#include "runtime/os/worker_pool.hpp"

namespace ingot::runtime {

struct KernelCall {
  IngotKernel kernel = nullptr;
  void* const* buffers = nullptr;
  const int64_t* sizes = nullptr;
  int64_t tasks = 0;
  size_t scratch_bytes = 0;
  const IngotCancellation* cancellation = nullptr;
};

/// C has no portable atomic type, so the field of an IngotCancellation is a plain one.
inline bool is_cancelled(const IngotCancellation* cancellation) {
  return cancellation != nullptr && __atomic_load_n(&cancellation->requested, __ATOMIC_RELAXED) != 0;
}

/// The status of a call that was cancelled, and has left tasks undone.
inline constexpr int32_t cancelled_status = INT32_MAX;

/// The caller is thread 0. Thread i always gets the i-th contiguous share of a call's tasks, so from one
/// kernel to the next the same rows stay in the same core's cache. A thread that runs out steals. A call with
/// few tasks has as few shares, and the other threads neither hear of it nor add to its cost.
///
/// A call ends when its tasks are done, not when every worker has checked in. So a worker that is asleep,
/// preempted while idle, or was never started delays nobody: its share is stolen.
class TaskScheduler {
 public:
  /// Takes its threads from `host` if there is one, and else from `pool`.
  TaskScheduler(std::shared_ptr<WorkerPool> pool, size_t thread_count, Heap& heap,
                const IngotThreadPool& host = {});

  [[nodiscard]] size_t thread_count() const { return team_.size(); }

  /// Runs every task and returns 0, or the status of one that failed. The workers then spin until rest().
  int32_t run(const KernelCall& call);

  void rest() { team_.rest(); }

  /// For each thread.
  void reserve_scratch(size_t bytes) {
    if (bytes > scratch_stride_) grow_scratch(bytes);
  }
  void release_scratch() {
    scratch_.release();
    scratch_stride_ = 0;
  }

 private:
  struct alignas(false_sharing_bytes) ScratchUse {
    uint64_t last_job = 0;
  };

  /// Read only by a thread that holds a claim, and the caller cannot replace it while one does.
  struct alignas(false_sharing_bytes) Job {
    KernelCall call;
    int64_t tasks_per_unit = 1;  // more than 1 only when the tasks outnumber what a TaskRange can count
    uint32_t units = 0;
    std::atomic<uint32_t> width = 0;  // how many shares there are; a thief reads this one without a claim
    bool is_backwards = false;        // each share is run from its end
    uint64_t serial = 0;
  };

  void grow_scratch(size_t bytes);
  bool takes_turn_backwards(IngotKernel kernel);
  size_t gather_threads(int64_t tasks);
  int32_t run_in_parallel(const KernelCall& call, size_t width, bool is_backwards);
  [[nodiscard]] TaskRange share_of(size_t thread) const;
  void lend_to_host(size_t width);

  void work(size_t self);
  void run_range(size_t self, size_t owner, TaskRange units);

  // Workers read these, and a call does not write them.
  std::vector<ScratchUse> scratch_uses_;  // by thread
  Block scratch_;
  size_t scratch_stride_ = 0;

  alignas(false_sharing_bytes) IngotThreadPool host_;
  Heap& heap_;
  IngotKernel last_forward_kernel_ = nullptr;

  Job job_;
  alignas(false_sharing_bytes) std::atomic<uint32_t> unfinished_units_ = 0;
  std::atomic<int32_t> status_ = 0;
  Team team_;  // last, so that the workers have left before the rest is destroyed
};

}  // namespace ingot::runtime
