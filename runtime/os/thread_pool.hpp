// Spreads the tasks of a kernel call over threads.
#pragma once

#include <ingot/ingot.h>
#include <ingot/library.h>
#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <vector>

#include "runtime/os/memory.hpp"
#include "runtime/os/task_share.hpp"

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
/// kernel to the next the same rows stay in the same core's cache. A thread that runs out steals.
///
/// A call ends when its tasks are done, not when every worker has checked in. So a worker that is asleep,
/// preempted while idle, or was never started delays nobody: its share is stolen.
class ThreadPool {
 public:
  /// Starts no thread until a call has more than one task, and none at all if the host has a pool.
  ThreadPool(size_t thread_count, Heap& heap, const IngotThreadPool& host = {});
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  [[nodiscard]] size_t thread_count() const { return threads_.size(); }

  /// Runs every task and returns 0, or the status of one that failed. The workers then spin until rest().
  int32_t run(const KernelCall& call);

  /// Lets the workers fall asleep unless another call comes soon.
  void rest() {
    if (phase_.load(std::memory_order_relaxed) == Phase::running) phase_.store(Phase::resting);
  }

  void release_scratch() {
    scratch_.release();
    scratch_stride_ = 0;
  }

 private:
  enum class Phase : uint32_t { resting, running, stopping };  // 32 bits for the futex

  struct Thread {
    TaskShare share;
    ThreadPool* pool = nullptr;
    pthread_t handle{};
    bool started = false;
    uint64_t last_job = 0;  // the last that used this thread's scratch
  };

  /// Read only by a thread that holds a claim, and the caller cannot replace it while one does.
  struct alignas(false_sharing_bytes) Job {
    KernelCall call;
    int64_t tasks_per_unit = 1;  // more than 1 only when the tasks outnumber what a TaskRange can count
    uint32_t units = 0;
    bool is_backwards = false;  // each share is run from its end
    uint64_t serial = 0;
  };

  void reserve_scratch(size_t bytes);
  bool takes_turn_backwards(IngotKernel kernel);
  int32_t run_in_parallel(const KernelCall& call, bool is_backwards);
  [[nodiscard]] TaskRange share_of(size_t thread) const;
  void lend_to_host();
  [[nodiscard]] bool has_workers() const;
  void start_workers();
  void wake_workers();

  void serve(size_t self);
  bool wait_for_tasks(size_t self);
  void work(size_t self);
  void run_range(size_t self, size_t owner, TaskRange units);

  std::vector<Thread> threads_;
  IngotThreadPool host_;
  Heap& heap_;
  Block scratch_;
  size_t scratch_stride_ = 0;
  uint32_t workers_generation_ = 0;  // of the process that started them
  IngotKernel last_forward_kernel_ = nullptr;

  Job job_;
  alignas(false_sharing_bytes) std::atomic<uint32_t> unfinished_units_ = 0;
  std::atomic<int32_t> status_ = 0;
  alignas(false_sharing_bytes) std::atomic<Phase> phase_ = Phase::resting;
  std::atomic<uint32_t> sleepers_ = 0;
};

}  // namespace ingot::runtime
