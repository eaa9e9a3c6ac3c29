#include "runtime/os/worker_pool.hpp"

#include <algorithm>
#include <mutex>
#include <utility>

#include "runtime/os/failure.hpp"
#include "runtime/os/process.hpp"

namespace ingot::runtime {

size_t choose_thread_count(int requested) {
  constexpr int max_threads = 1024;
  if (requested < 0 || requested > max_threads) {
    fail(INGOT_INVALID_ARGUMENT, "expected 1 to ", max_threads, " threads, or 0 for the default; given ",
         requested);
  }
  return static_cast<size_t>(requested != 0 ? requested : std::min(usable_core_count(), max_threads));
}

WorkerPool::~WorkerPool() {
  if (generation_ != process_generation()) return;
  for (Worker& worker : workers_) worker.ask_to_stop();
  for (const Worker& worker : workers_) worker.join();
}

/// The threads that a running team may use: an equal part, or all that the others do not ask for.
size_t WorkerPool::allowance(size_t demand) const {
  const uint64_t load = load_.load(std::memory_order_relaxed);
  const size_t teams = load / one_team;
  if (teams == 1) return thread_count();
  const size_t unclaimed = thread_count() - std::min(thread_count(), (load % one_team) - demand);
  return std::max({thread_count() / teams, unclaimed, size_t{1}});
}

void WorkerPool::notice_fork() {
  const std::scoped_lock lock(posts_lock_);
  if (std::exchange(generation_, process_generation()) == process_generation()) return;
  for (Worker& worker : workers_) worker.forget_thread();
  load_.store(0);
}

Team::Team(std::shared_ptr<WorkerPool> pool, size_t size, IngotJob* work, void* work_data)
    : employer_{work, work_data}, pool_(std::move(pool)), seats_(size), last_workers_(size) {
  for (size_t index = 0; index < size; ++index) {
    seats_[index].employer = &employer_;
    seats_[index].index = index;
  }
}

Team::~Team() {
  notice_fork();
  rest();
  {
    const std::scoped_lock lock(pool_->posts_lock_);
    for (const Seat& seat : seats_) {
      Worker* const worker = last_workers_[seat.index];
      if (worker != nullptr && worker->post() == &seat) worker->dismiss();
    }
  }
  for (const Seat& seat : seats_) {
    const Worker* const worker = last_workers_[seat.index];
    for (Backoff backoff; worker != nullptr && worker->is_at(seat);) backoff.pause();
  }
}

size_t Team::gather(size_t wanted) {
  notice_fork();
  if (wanted > demand_) {
    pool_->load_.fetch_add((demand_ == 0 ? WorkerPool::one_team : 0) + wanted - demand_);
    demand_ = wanted;
  }
  const size_t allowed = pool_->allowance(demand_);
  const size_t engaged = employer_.engaged_seats.load(std::memory_order_relaxed);
  if (engaged > allowed) employer_.engaged_seats.store(allowed, std::memory_order_relaxed);
  const size_t width = std::min(wanted, allowed);
  return width <= engaged ? width : hire(width);
}

void Team::withdraw_demand() {
  notice_fork();
  if (demand_ == 0) return;
  employer_.engaged_seats.store(1, std::memory_order_relaxed);
  pool_->load_.fetch_sub(WorkerPool::one_team + std::exchange(demand_, 0));
}

/// A forked child has none of its parent's workers, and none of the runs that they were lent to.
void Team::notice_fork() {
  if (generation_ == process_generation()) return;
  generation_ = process_generation();
  demand_ = 0;
  employer_.engaged_seats.store(1);
  pool_->notice_fork();
}

/// Engages further seats, as long as there are free workers. Returns how many are engaged.
size_t Team::hire(size_t wanted) {
  const size_t first = employer_.engaged_seats.load(std::memory_order_relaxed);
  size_t end = first;
  const auto is_free = [&](const Worker& worker) {
    const Seat* const seat = worker.post();
    return seat == nullptr || (seat->employer == &employer_ ? seat->index >= end : !seat->is_engaged());
  };
  {
    const std::scoped_lock lock(pool_->posts_lock_);
    for (auto candidate = pool_->workers_.begin(); end < wanted; ++end) {
      // The last worker is the best: its core has the seat's weights and scratch memory.
      Worker*& worker = last_workers_[end];
      if (worker == nullptr || !is_free(*worker)) {
        candidate = std::find_if(candidate, pool_->workers_.end(), is_free);
        if (candidate == pool_->workers_.end() || (worker != nullptr && worker->is_at(seats_[end]))) break;
        worker = &*candidate;
      }
      worker->post_to(seats_[end]);
    }
    employer_.engaged_seats.store(end);
  }
  for (size_t seat = first; seat < end; ++seat) last_workers_[seat]->wake();
  return end;
}

}  // namespace ingot::runtime
