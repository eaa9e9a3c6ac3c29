#include "runtime/exec/workspace.hpp"

#include <algorithm>
#include <utility>

#include "runtime/os/failure.hpp"

namespace ingot::runtime {
namespace {

TaskScheduler make_scheduler(std::shared_ptr<WorkerPool> pool, Heap& heap,
                             const IngotContextOptions& options) {
  if (!pool) {
    pool = std::make_shared<WorkerPool>(choose_thread_count(options.threads));
  } else if (options.thread_pool.run != nullptr) {
    fail(INGOT_INVALID_ARGUMENT, "a Context takes a thread_pool or a worker_pool, but not both");
  }
  size_t threads = pool->thread_count();
  if (options.threads != 0) threads = std::min(threads, choose_thread_count(options.threads));
  return {std::move(pool), threads, heap, options.thread_pool};
}

}  // namespace

Workspace::Workspace(const Model& model, Heap& heap, std::shared_ptr<WorkerPool> pool,
                     const IngotContextOptions& options)
    : scheduler_(make_scheduler(std::move(pool), heap, options)), heap_(heap) {
  for (const Plan& plan : model.plans()) {
    arena_bytes_ = std::max(arena_bytes_, plan.arena_bytes);
    blocks_.resize(std::max(blocks_.size(), plan.block_count));
  }
  arena();
}

void Workspace::release() {
  arena_.release();
  for (Block& block : blocks_) block.release();
  scheduler_.release_scratch();
}

}  // namespace ingot::runtime
