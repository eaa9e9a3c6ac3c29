// Carries out the steps of a plan.
#pragma once

#include <ingot/ingot.h>

#include <memory>
#include <vector>

#include "runtime/devices/gpu_executor.hpp"
#include "runtime/exec/model.hpp"
#include "runtime/exec/ports/bindings.hpp"
#include "runtime/exec/profile.hpp"
#include "runtime/exec/random_keys.hpp"
#include "runtime/os/memory.hpp"
#include "runtime/os/task_scheduler.hpp"
#include "runtime/plan/frame.hpp"

namespace ingot::runtime {

class Executor {
 public:
  /// Allocates the arena, and gives the frame its addresses. Steps that involve a GPU
  /// go to `gpu`, which is null for a model that runs on the CPU.
  Executor(const Model& model, Frame& frame, Heap& heap, Bindings& bindings, Caches& caches,
           RunStrings& strings, GpuExecutor* gpu, std::shared_ptr<WorkerPool> pool,
           const IngotContextOptions& options);

  [[nodiscard]] size_t thread_count() const { return scheduler_.thread_count(); }

  void seed(uint64_t seed) { random_keys_.seed(seed); }

  void compute_shapes() { execute(plan_.shape_steps); }

  /// Adds each call to `profile`, unless that is null.
  void run(Profile* profile, const IngotCancellation* cancellation);

  /// Also frees the growable blocks and the scratch memory. The next run allocates them again.
  void release_arena();

 private:
  void allocate_arena();

  void execute(const Steps& steps);
  void execute(const CallStep& step);
  void execute(const ExternalStep& step);
  void execute(const SizeStep& step);
  void execute(const ReadStep& step);
  void execute(const DrawStep& step);
  void execute(const CheckStep& step) const;
  void execute(const AllocStep& step);
  void execute(const ExtendStep& step);
  void execute(const CopyStep& step) const;
  void execute(const IfStep& step);
  void execute(const LoopStep& step);

  void launch(const Call& call);
  uint64_t nanoseconds_of(const Call& call);

  [[nodiscard]] int64_t value(Size size) const { return frame_.registers[size]; }
  [[nodiscard]] size_t byte_count(Size size) const;
  [[nodiscard]] std::byte* address(BufferIndex buffer) const { return frame_.addresses[buffer].pointer(); }

  TaskScheduler scheduler_;
  const Plan& plan_;
  const IngotKernel* kernels_;
  Frame& frame_;
  Heap& heap_;
  Bindings& bindings_;
  Caches& caches_;
  GpuExecutor* gpu_;
  Profile* profile_ = nullptr;
  const IngotCancellation* cancellation_ = nullptr;  // null between runs
  RandomKeys random_keys_;
  Block arena_;
  std::vector<Block> blocks_;
  std::vector<void*> buffer_arguments_;
  std::vector<int64_t> size_arguments_;
  std::unique_ptr<Externals> externals_;  // null if the plan has none
};

}  // namespace ingot::runtime
