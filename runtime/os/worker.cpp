#include "runtime/os/worker.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>

#include "runtime/os/float_mode.hpp"
#include "runtime/os/process.hpp"
#include "runtime/os/spin.hpp"

namespace ingot::runtime {
namespace {

using Clock = std::chrono::steady_clock;

/// Long enough to bridge back-to-back runs, short enough that an idle pool costs nothing.
constexpr auto spin_after_run = std::chrono::microseconds(500);

}  // namespace

void Worker::post_to(const Seat& seat) {
  if (post() != &seat) post_.store(&seat);
  if (thread_ != Thread::not_started) return;
  const auto entry = [](void* worker) -> void* {
    static_cast<Worker*>(worker)->serve();
    return nullptr;
  };
  thread_ = start_thread(handle_, entry, this) ? Thread::running : Thread::refused;
}

void Worker::wake() {
  if (is_asleep_.load() != 0 && is_asleep_.exchange(0) != 0) {
    syscall(SYS_futex, &is_asleep_, FUTEX_WAKE_PRIVATE, 1);
  }
}

void Worker::ask_to_stop() {
  is_stopping_.store(true);
  wake();
}

void Worker::join() const {
  if (thread_ == Thread::running) pthread_join(handle_, nullptr);
}

void Worker::forget_thread() {
  post_.store(nullptr);
  watched_.store(nullptr);
  is_asleep_.store(0);
  thread_ = Thread::not_started;
}

void Worker::serve() {
  pthread_setname_np(pthread_self(), "ingot-worker");
  const IeeeFloatMode float_mode;
  while (!is_stopping_.load()) {
    const Seat* const seat = post();
    watched_.store(seat);
    watch(seat);
    watched_.store(nullptr);
    while (is_asleep_.load() != 0) syscall(SYS_futex, &is_asleep_, FUTEX_WAIT_PRIVATE, 1, nullptr);
  }
}

/// Returns when the worker has another post, is to stop, or has marked itself asleep.
void Worker::watch(const Seat* seat) {
  constexpr Clock::time_point never = Clock::time_point::max();
  const auto is_engaged = [seat] { return seat != nullptr && seat->is_engaged(); };
  Clock::time_point bedtime = never;
  for (Backoff backoff; post() == seat;) {
    if (seat != nullptr && !seat->share.empty()) {
      seat->employer->work(seat->employer->work_data, seat->index);
      backoff = {};
      bedtime = never;
      continue;
    }
    if (!backoff.pause()) continue;
    if (is_stopping_.load()) return;
    if (is_engaged()) {
      bedtime = never;
    } else if (bedtime == never) {
      bedtime = Clock::now() + spin_after_run;
    } else if (Clock::now() >= bedtime) {
      // Either wake() sees this mark, or the next line sees the reason for waking.
      is_asleep_.store(1);
      if (post() != seat || is_engaged() || is_stopping_.load()) is_asleep_.store(0);
      return;
    }
  }
}

}  // namespace ingot::runtime
