// Carries out the steps of a plan.
#pragma once

#include <ingot/ingot.h>

#include <memory>
#include <vector>

#include "runtime/devices/gpu_executor.hpp"
#include "runtime/exec/entry.hpp"
#include "runtime/exec/ports/bindings.hpp"
#include "runtime/exec/profile.hpp"
#include "runtime/exec/random_keys.hpp"
#include "runtime/exec/workspace.hpp"
#include "runtime/plan/frame.hpp"

namespace ingot::runtime {

class Executor {
 public:
  /// Steps that involve a GPU go to `gpu`, which is null for a model that runs on the CPU.
  Executor(const Entry& entry, Frame& frame, Workspace& workspace, Bindings& bindings, StatePorts& states,
           RunStrings& strings, GpuExecutor* gpu, const IngotContextOptions& options);

  void seed(uint64_t seed) { random_keys_.seed(seed); }

  void compute_shapes() { execute(plan_.shape_steps); }

  /// Adds each call to `profile`, unless that is null.
  void run(Profile* profile, const IngotCancellation* cancellation);

 private:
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

  const Plan& plan_;
  const IngotKernel* kernels_;
  Frame& frame_;
  Workspace& workspace_;
  TaskScheduler& scheduler_;
  Bindings& bindings_;
  StatePorts& states_;
  GpuExecutor* gpu_;
  Profile* profile_ = nullptr;
  const IngotCancellation* cancellation_ = nullptr;  // null between runs
  RandomKeys random_keys_;
  const std::byte* arena_ = nullptr;  // that the frame has
  size_t fixed_scratch_bytes_ = 0;
  std::vector<void*> buffer_arguments_;
  std::vector<int64_t> size_arguments_;
  std::unique_ptr<Externals> externals_;  // null if the plan has none
};

}  // namespace ingot::runtime
