// The host's threads and working memory, which all the entries of a Context share.
#pragma once

#include <ingot/ingot.h>

#include <memory>
#include <vector>

#include "runtime/exec/model.hpp"
#include "runtime/os/memory.hpp"
#include "runtime/os/task_scheduler.hpp"

namespace ingot::runtime {

class Workspace {
 public:
  /// Allocates the arena. Without a `pool`, it has one of its own.
  Workspace(const Model& model, Heap& heap, std::shared_ptr<WorkerPool> pool,
            const IngotContextOptions& options);

  [[nodiscard]] TaskScheduler& scheduler() { return scheduler_; }
  [[nodiscard]] size_t thread_count() const { return scheduler_.thread_count(); }

  /// Large enough for any entry.
  std::byte* arena() { return arena_.reserve(heap_, arena_bytes_); }
  std::byte* block(size_t number, size_t bytes, bool keep) {
    return blocks_[number].reserve(heap_, bytes, keep);
  }

  /// Frees the arena, the blocks and the scratch memory. The next run allocates them again.
  void release();

 private:
  TaskScheduler scheduler_;
  Heap& heap_;
  size_t arena_bytes_ = 0;
  Block arena_;
  std::vector<Block> blocks_;
};

}  // namespace ingot::runtime
