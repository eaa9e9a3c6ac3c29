// Everything that changes while a model runs. ingot.h states the contract of each operation.
#pragma once

#include <ingot/ingot.h>

#include <memory>
#include <vector>

#include "runtime/devices/gpu_executor.hpp"
#include "runtime/exec/entry_context.hpp"
#include "runtime/exec/model.hpp"
#include "runtime/exec/states/states.hpp"
#include "runtime/exec/workspace.hpp"

namespace ingot::runtime {

class Context {
 public:
  /// Without a `pool`, it has one of its own.
  Context(std::shared_ptr<const Model> model, std::shared_ptr<WorkerPool> pool,
          const IngotContextOptions& options);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  [[nodiscard]] const std::shared_ptr<const Model>& model() const { return model_; }
  [[nodiscard]] EntryContext& entry(size_t index) { return *entries_[index]; }
  [[nodiscard]] States& states() { return states_; }

  void wait();
  void seed(uint64_t seed);

  [[nodiscard]] size_t thread_count() const { return workspace_.thread_count(); }
  [[nodiscard]] size_t memory_bytes() const { return heap_.bytes_in_use(); }
  void release_arena();
  void prefault();

 private:
  std::shared_ptr<const Model> model_;
  Heap heap_;
  std::unique_ptr<GpuExecutor> gpu_;  // null for a model that runs on the CPU
  States states_;
  Workspace workspace_;
  std::vector<std::unique_ptr<EntryContext>> entries_;
};

}  // namespace ingot::runtime
