#include "runtime/os/task_scheduler.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "runtime/os/float_mode.hpp"
#include "runtime/os/spin.hpp"

namespace ingot::runtime {
namespace {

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

TaskScheduler::TaskScheduler(std::shared_ptr<WorkerPool> pool, size_t thread_count, Heap& heap,
                             const IngotThreadPool& host)
    : scratch_uses_(thread_count),
      host_(host),
      heap_(heap),
      team_(
          std::move(pool), thread_count,
          [](void* scheduler, size_t self) { static_cast<TaskScheduler*>(scheduler)->work(self); }, this) {}

int32_t TaskScheduler::run(const KernelCall& call) {
  reserve_scratch(call.scratch_bytes);
  const bool is_backwards = call.tasks > 1 && takes_turn_backwards(call.kernel);
  if (const size_t width = gather_threads(call.tasks); width > 1)
    return run_in_parallel(call, width, is_backwards);
  if (call.scratch_bytes != 0) clear_header(scratch_.data());
  return run_in_slices(call, 0, call.tasks, is_backwards, scratch_.data());
}

/// A recurrent layer calls one kernel on the same weights again and again. If they do not quite fit the
/// cache, going back and forth starts each call on the part that is still there.
bool TaskScheduler::takes_turn_backwards(IngotKernel kernel) {
  const bool is_repeat = kernel == last_forward_kernel_;
  last_forward_kernel_ = is_repeat ? nullptr : kernel;
  return is_repeat;
}

void TaskScheduler::grow_scratch(size_t bytes) {
  const size_t stride = round_up(bytes, false_sharing_bytes);
  size_t total = 0;
  if (__builtin_mul_overflow(stride, thread_count(), &total)) total = SIZE_MAX;
  scratch_stride_ = 0;  // in case there is no memory
  scratch_.reserve(heap_, total);
  scratch_stride_ = stride;
}

size_t TaskScheduler::gather_threads(int64_t tasks) {
  const size_t wanted = std::min(static_cast<size_t>(tasks), thread_count());
  return wanted <= 1 || host_.run != nullptr ? wanted : team_.gather(wanted);
}

int32_t TaskScheduler::run_in_parallel(const KernelCall& call, size_t width, bool is_backwards) {
  job_.call = call;
  job_.tasks_per_unit = (call.tasks >> 31) + 1;
  job_.units = static_cast<uint32_t>(((call.tasks - 1) / job_.tasks_per_unit) + 1);
  job_.width.store(width, std::memory_order_relaxed);
  job_.is_backwards = is_backwards;
  ++job_.serial;
  status_.store(0, std::memory_order_relaxed);
  unfinished_units_.store(job_.units, std::memory_order_relaxed);

  for (size_t thread = width; thread-- > 0;) team_.share(thread).assign(share_of(thread));
  if (host_.run != nullptr) {
    lend_to_host(width);
  } else {
    work(0);
  }
  for (Backoff backoff; unfinished_units_.load(std::memory_order_acquire) != 0;) backoff.pause();
  return status_.load(std::memory_order_relaxed);
}

TaskRange TaskScheduler::share_of(size_t thread) const {
  // Rounding up gives an odd unit to the caller, who starts first.
  const size_t width = job_.width.load(std::memory_order_relaxed);
  const auto boundary = [&](size_t before) {
    return static_cast<uint32_t>((job_.units * before + width - 1) / width);
  };
  return {boundary(thread), boundary(thread + 1)};
}

void TaskScheduler::lend_to_host(size_t width) {
  IngotJob* const job = [](void* scheduler, size_t self) {
    const IeeeFloatMode float_mode;
    static_cast<TaskScheduler*>(scheduler)->work(self);
  };
  host_.run(host_.user_data, width, job, this);
  // Any one job steals all that is left, but a pool that is shutting down may have dropped them all.
  if (unfinished_units_.load(std::memory_order_relaxed) != 0) work(0);
}

void TaskScheduler::work(size_t self) {
  for (size_t owner = self, visited = 1;; ++visited) {
    uint32_t finished = 0;
    TaskShare& share = team_.share(owner);
    for (TaskRange units = share.claim(owner == self); !units.empty(); units = share.claim(owner == self)) {
      run_range(self, owner, units);
      finished += units.size();
    }
    // A slow worker may find a later call's width here. That only changes where it looks for more.
    const size_t width = job_.width.load(std::memory_order_relaxed);
    const bool was_last =
        finished != 0 && unfinished_units_.fetch_sub(finished, std::memory_order_release) == finished;
    // A share that has filled again belongs to the next call, and comes before stealing.
    if (was_last || visited >= width || !team_.share(self).empty()) return;
    if (++owner >= width) owner = 0;
  }
}

void TaskScheduler::run_range(size_t self, size_t owner, TaskRange units) {
  if (job_.is_backwards) {
    const TaskRange share = share_of(owner);
    units = {share.first + share.end - units.end, share.first + share.end - units.first};
  }
  const KernelCall& call = job_.call;
  std::byte* scratch = nullptr;
  if (call.scratch_bytes != 0) {
    scratch = scratch_.data() + (self * scratch_stride_);
    if (std::exchange(scratch_uses_[self].last_job, job_.serial) != job_.serial) clear_header(scratch);
  }
  const int64_t first = units.first * job_.tasks_per_unit;
  const int64_t end = first + std::min(units.size() * job_.tasks_per_unit, call.tasks - first);
  if (const int32_t status = run_in_slices(call, first, end, job_.is_backwards, scratch); status != 0) {
    status_.store(status, std::memory_order_relaxed);
  }
}

}  // namespace ingot::runtime
