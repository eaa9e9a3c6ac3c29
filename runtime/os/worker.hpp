// One thread of a WorkerPool.
#pragma once

#include <ingot/ingot.h>
#include <pthread.h>

#include <atomic>
#include <cstddef>
#include <cstdint>

#include "runtime/os/task_share.hpp"

namespace ingot::runtime {

/// What a worker knows of the team that it works for.
struct alignas(false_sharing_bytes) Employer {
  IngotJob* work = nullptr;  // for the index of a seat whose share has tasks
  void* work_data = nullptr;
  std::atomic<size_t> engaged_seats = 1;  // counting the first, which is the caller's
};

/// A thread's place in a team.
struct Seat {
  TaskShare share;
  const Employer* employer = nullptr;
  size_t index = 0;

  [[nodiscard]] bool is_engaged() const { return index < employer->engaged_seats.load(); }
};

/// Watches the seat that it is posted to, and works whenever that has tasks. It spins while the seat is
/// engaged and for a moment after, and then sleeps.
class alignas(false_sharing_bytes) Worker {
 public:
  /// Null if it has none.
  [[nodiscard]] const Seat* post() const { return post_.load(); }
  /// Starts the thread, the first time.
  void post_to(const Seat& seat);
  void dismiss() { post_.store(nullptr); }

  /// A worker notices a new post only between calls. Once it has another and this is false, it does not touch
  /// the seat again.
  [[nodiscard]] bool is_at(const Seat& seat) const { return watched_.load() == &seat; }

  /// Must follow the engagement of its seat.
  void wake();

  void ask_to_stop();
  void join() const;
  /// For a forked child, which has none of its parent's threads.
  void forget_thread();

 private:
  enum class Thread : uint8_t { not_started, running, refused };

  void serve();
  void watch(const Seat* seat);

  std::atomic<const Seat*> post_ = nullptr;
  std::atomic<const Seat*> watched_ = nullptr;  // a hazard pointer
  std::atomic<uint32_t> is_asleep_ = 0;         // a futex
  std::atomic<bool> is_stopping_ = false;
  Thread thread_ = Thread::not_started;
  pthread_t handle_{};
};

}  // namespace ingot::runtime
