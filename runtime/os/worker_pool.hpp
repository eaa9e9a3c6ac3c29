// Threads that any number of Contexts may share.
#pragma once

#include <ingot/ingot.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "runtime/os/spin.hpp"
#include "runtime/os/worker.hpp"

namespace ingot::runtime {

/// Checks a caller's number of threads. 0 gives the cores that this process may use.
size_t choose_thread_count(int requested);

/// Lends its workers to Teams. It starts each one when a team first needs it.
class WorkerPool {
 public:
  /// Counting one caller.
  explicit WorkerPool(size_t thread_count) : workers_(thread_count - 1) {}
  WorkerPool(const WorkerPool&) = delete;
  WorkerPool& operator=(const WorkerPool&) = delete;
  ~WorkerPool();

  [[nodiscard]] size_t thread_count() const { return workers_.size() + 1; }

 private:
  friend class Team;

  /// Of `load_`, whose high half counts the teams that are running. Its low half sums their demands.
  static constexpr uint64_t one_team = uint64_t{1} << 32;

  [[nodiscard]] size_t allowance(size_t demand) const;
  void notice_fork();

  std::vector<Worker> workers_;
  uint32_t generation_ = 0;  // of the process whose threads they are
  SpinLock posts_lock_;
  std::atomic<uint64_t> load_ = 0;
};

/// The threads of one Context: its caller in seat 0, and workers in the others.
///
/// A run engages as many seats as its widest call so far has needed. Their workers are its own until it
/// rests, and then stay at their seats unless another team takes them. Teams that run at once divide the
/// threads, and each gives up what it has too many of at its next call. None waits for a worker to come free.
class Team {
 public:
  /// A worker calls `work` with the index of its seat. No two threads do so with one index at a time.
  Team(std::shared_ptr<WorkerPool> pool, size_t size, IngotJob* work, void* work_data);
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;
  /// Returns when no worker is in `work`, or can enter it.
  ~Team();

  [[nodiscard]] size_t size() const { return seats_.size(); }
  [[nodiscard]] TaskShare& share(size_t seat) { return seats_[seat].share; }

  /// How many seats, from 1 to `wanted`, have a thread for the next call.
  size_t gather(size_t wanted);

  /// Frees the workers, who fall asleep unless another call comes soon.
  void rest() {
    if (demand_ != 0) withdraw_demand();
  }

 private:
  void notice_fork();
  void withdraw_demand();
  size_t hire(size_t wanted);

  Employer employer_;
  std::shared_ptr<WorkerPool> pool_;
  std::vector<Seat> seats_;
  std::vector<Worker*> last_workers_;  // by seat; no other worker can be at it
  size_t demand_ = 0;                  // the most threads that a call of this run has wanted
  uint32_t generation_ = 0;
};

}  // namespace ingot::runtime
