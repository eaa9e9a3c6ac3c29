#include "runtime/os/thread_pool.hpp"

#include <linux/futex.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <climits>
#include <cstring>
#include <utility>

#include "runtime/os/float_mode.hpp"
#include "runtime/os/process.hpp"

namespace ingot::runtime {
namespace {

using Clock = std::chrono::steady_clock;

/// Long enough to bridge back-to-back runs, short enough that an idle Context costs nothing.
constexpr auto spin_after_run = std::chrono::microseconds(500);

/// Spins, and after some tens of microseconds starts to offer the core to other threads: the one that is
/// awaited may need it.
class Backoff {
 public:
  /// True when it yielded.
  bool pause() {
    if (--spins_left_ > 0) {
#if defined(__x86_64__)
      __builtin_ia32_pause();
#else
      asm volatile("isb");
#endif
      return false;
    }
    spins_left_ = spins_between_yields;
    sched_yield();
    return true;
  }

 private:
  static constexpr int spins_before_yielding = 2048;
  static constexpr int spins_between_yields = 128;
  int spins_left_ = spins_before_yielding;
};

template <typename Word>
void sleep_while(std::atomic<Word>& word, Word value) {
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, static_cast<uint32_t>(value), nullptr);
}

template <typename Word>
void wake_all(std::atomic<Word>& word) {
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

int32_t run_tasks(const KernelCall& call, int64_t first, int64_t end, bool is_backwards, void* scratch) {
  if (!is_backwards) return call.kernel(call.buffers, call.sizes, first, end, scratch);
  int32_t status = 0;
  for (int64_t task = end; task > first; --task) {
    status = std::max(status, call.kernel(call.buffers, call.sizes, task - 1, task, scratch));
  }
  return status;
}

/// Looks at the cancellation every so many tasks.
int32_t run_in_slices(const KernelCall& call, int64_t first, int64_t end, bool is_backwards, void* scratch) {
  if (call.cancellation == nullptr) return run_tasks(call, first, end, is_backwards, scratch);
  constexpr int64_t slices_in_a_call = 32;
  const int64_t slice = (call.tasks / slices_in_a_call) + 1;
  for (int64_t left = end - first; left > 0; left -= slice) {
    if (is_cancelled(call.cancellation)) return cancelled_status;
    const int64_t count = std::min(slice, left);
    const int64_t start = is_backwards ? first + left - count : end - left;
    if (const int32_t status = run_tasks(call, start, start + count, is_backwards, scratch)) return status;
  }
  return 0;
}

void clear_header(std::byte* scratch) { std::memset(scratch, 0, INGOT_SCRATCH_HEADER_BYTES); }

}  // namespace

ThreadPool::ThreadPool(size_t thread_count, Heap& heap, const IngotThreadPool& host)
    : threads_(thread_count), host_(host), heap_(heap) {}

ThreadPool::~ThreadPool() {
  if (!has_workers()) return;
  phase_.store(Phase::stopping);
  wake_all(phase_);
  for (const Thread& thread : threads_) {
    if (thread.started) pthread_join(thread.handle, nullptr);
  }
}

int32_t ThreadPool::run(const KernelCall& call) {
  if (call.scratch_bytes > scratch_stride_) reserve_scratch(call.scratch_bytes);
  const bool is_backwards = call.tasks > 1 && takes_turn_backwards(call.kernel);
  if (call.tasks > 1 && threads_.size() > 1) return run_in_parallel(call, is_backwards);
  if (call.scratch_bytes != 0) clear_header(scratch_.data());
  return run_in_slices(call, 0, call.tasks, is_backwards, scratch_.data());
}

/// A recurrent layer calls one kernel on the same weights again and again. If they do not quite fit the
/// cache, going back and forth starts each call on the part that is still there.
bool ThreadPool::takes_turn_backwards(IngotKernel kernel) {
  const bool is_repeat = kernel == last_forward_kernel_;
  last_forward_kernel_ = is_repeat ? nullptr : kernel;
  return is_repeat;
}

void ThreadPool::reserve_scratch(size_t bytes) {
  const size_t stride = round_up(bytes, false_sharing_bytes);
  size_t total = 0;
  if (__builtin_mul_overflow(stride, threads_.size(), &total)) total = SIZE_MAX;
  scratch_stride_ = 0;  // in case there is no memory
  scratch_.reserve(heap_, total);
  scratch_stride_ = stride;
}

int32_t ThreadPool::run_in_parallel(const KernelCall& call, bool is_backwards) {
  const int64_t tasks_per_unit = (call.tasks >> 31) + 1;
  const auto units = static_cast<uint32_t>(((call.tasks - 1) / tasks_per_unit) + 1);
  job_ = {call, tasks_per_unit, units, is_backwards, job_.serial + 1};
  status_.store(0, std::memory_order_relaxed);
  unfinished_units_.store(units, std::memory_order_relaxed);

  for (size_t thread = threads_.size(); thread-- > 0;) threads_[thread].share.assign(share_of(thread));
  if (host_.run != nullptr) {
    lend_to_host();
  } else {
    if (phase_.load(std::memory_order_relaxed) != Phase::running) wake_workers();
    work(0);
  }
  for (Backoff backoff; unfinished_units_.load(std::memory_order_acquire) != 0;) backoff.pause();
  return status_.load(std::memory_order_relaxed);
}

TaskRange ThreadPool::share_of(size_t thread) const {
  // Rounding up gives the caller, who starts first, a share even when there are more threads than units.
  const size_t count = threads_.size();
  const auto boundary = [&](size_t before) {
    return static_cast<uint32_t>((job_.units * before + count - 1) / count);
  };
  return {boundary(thread), boundary(thread + 1)};
}

void ThreadPool::lend_to_host() {
  IngotJob* const job = [](void* pool, size_t self) {
    const IeeeFloatMode float_mode;
    static_cast<ThreadPool*>(pool)->work(self);
  };
  host_.run(host_.user_data, std::min<size_t>(threads_.size(), job_.units), job, this);
  // Any one job steals all that is left, but a pool that is shutting down may have dropped them all.
  if (unfinished_units_.load(std::memory_order_relaxed) != 0) work(0);
}

/// A forked child has none of its parent's.
bool ThreadPool::has_workers() const { return workers_generation_ == process_generation(); }

void ThreadPool::wake_workers() {
  phase_.store(Phase::running);
  if (!has_workers()) start_workers();
  if (sleepers_.load() != 0) wake_all(phase_);
}

void ThreadPool::start_workers() {
  workers_generation_ = process_generation();
  sleepers_.store(0);

  const auto entry = [](void* argument) -> void* {
    const auto* thread = static_cast<Thread*>(argument);
    thread->pool->serve(static_cast<size_t>(thread - thread->pool->threads_.data()));
    return nullptr;
  };
  for (size_t worker = 1; worker < threads_.size(); ++worker) {
    Thread& thread = threads_[worker];
    thread.pool = this;
    thread.started = start_thread(thread.handle, entry, &thread);
  }
}

void ThreadPool::serve(size_t self) {
  pthread_setname_np(pthread_self(), "ingot-worker");
  const IeeeFloatMode float_mode;
  while (wait_for_tasks(self)) work(self);
}

/// False when the pool is stopping.
bool ThreadPool::wait_for_tasks(size_t self) {
  constexpr Clock::time_point never = Clock::time_point::max();
  Clock::time_point bedtime = never;
  for (Backoff backoff; threads_[self].share.empty();) {
    if (!backoff.pause()) continue;
    const Phase phase = phase_.load();
    if (phase == Phase::stopping) return false;
    if (phase == Phase::running) {
      bedtime = never;
    } else if (bedtime == never) {
      bedtime = Clock::now() + spin_after_run;
    } else if (Clock::now() >= bedtime) {
      // Either wake_workers() sees this count, or the futex sees its phase and does not sleep.
      sleepers_.fetch_add(1);
      sleep_while(phase_, Phase::resting);
      sleepers_.fetch_sub(1);
      bedtime = never;
    }
  }
  return true;
}

void ThreadPool::work(size_t self) {
  size_t owner = self;
  do {
    uint32_t finished = 0;
    TaskShare& share = threads_[owner].share;
    for (TaskRange units = share.claim(owner == self); !units.empty(); units = share.claim(owner == self)) {
      run_range(self, owner, units);
      finished += units.size();
    }
    const bool was_last =
        finished != 0 && unfinished_units_.fetch_sub(finished, std::memory_order_release) == finished;
    // A share that has filled again belongs to the next call, and comes before stealing.
    if (was_last || !threads_[self].share.empty()) return;
    if (++owner == threads_.size()) owner = 0;
  } while (owner != self);
}

void ThreadPool::run_range(size_t self, size_t owner, TaskRange units) {
  if (job_.is_backwards) {
    const TaskRange share = share_of(owner);
    units = {share.first + share.end - units.end, share.first + share.end - units.first};
  }
  const KernelCall& call = job_.call;
  std::byte* scratch = nullptr;
  if (call.scratch_bytes != 0) {
    scratch = scratch_.data() + (self * scratch_stride_);
    if (std::exchange(threads_[self].last_job, job_.serial) != job_.serial) clear_header(scratch);
  }
  const int64_t first = units.first * job_.tasks_per_unit;
  const int64_t end = first + std::min(units.size() * job_.tasks_per_unit, call.tasks - first);
  if (const int32_t status = run_in_slices(call, first, end, job_.is_backwards, scratch); status != 0) {
    status_.store(status, std::memory_order_relaxed);
  }
}

}  // namespace ingot::runtime
