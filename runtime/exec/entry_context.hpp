// The part of a Context that runs one entry. ingot.h states the contract of each operation.
#pragma once

#include <ingot/ingot.h>

#include <memory>
#include <span>
#include <vector>

#include "runtime/devices/gpu_executor.hpp"
#include "runtime/devices/gpu_ports.hpp"
#include "runtime/exec/entry.hpp"
#include "runtime/exec/executor.hpp"
#include "runtime/exec/ports/arguments.hpp"
#include "runtime/exec/ports/bindings.hpp"
#include "runtime/exec/ports/string_ports.hpp"
#include "runtime/exec/profile.hpp"
#include "runtime/exec/states/states.hpp"
#include "runtime/plan/frame.hpp"

namespace ingot::runtime {

class EntryContext {
 public:
  /// `gpu` is null for a model that runs on the CPU.
  EntryContext(const Entry& entry, Heap& heap, Workspace& workspace, States& states, GpuExecutor* gpu,
               const IngotContextOptions& options);
  EntryContext(const EntryContext&) = delete;
  EntryContext& operator=(const EntryContext&) = delete;

  void run(std::span<const DLTensor> inputs, std::span<DLTensor> outputs, const IngotRunOptions& options);
  void run_named(std::span<const IngotNamedTensor> inputs, std::span<IngotNamedTensor> outputs,
                 const IngotRunOptions& options);
  void infer_shapes(std::span<const DLTensor> inputs, std::span<DLTensor> outputs);

  /// What runs work in, and is the entry's alone.
  void release_memory();

  void seed(uint64_t seed) { executor_.seed(seed); }

  [[nodiscard]] Profile& profile() { return profile_; }
  [[nodiscard]] const Profile& profile() const { return profile_; }

 private:
  /// Named tensors, put in the order of the ports.
  struct Arrangement {
    static constexpr size_t absent = SIZE_MAX;

    explicit Arrangement(size_t port_count) : tensors(port_count), sources(port_count) {}
    /// A tensor that is left out gets `device`, and no data.
    void arrange(const PortTable& ports, std::span<const IngotNamedTensor> named, DLDevice device);

    std::vector<DLTensor> tensors;
    std::vector<size_t> sources;  // where each tensor was in the caller's list
  };

  // These take a tensor for each port.
  void run_ports(std::span<const DLTensor> inputs, std::span<DLTensor> outputs,
                 const IngotRunOptions& options);
  void infer_port_shapes(std::span<const DLTensor> inputs, std::span<DLTensor> outputs);
  /// Returns the inputs, with those of states filled in.
  std::span<const DLTensor> resolve_shapes(std::span<const DLTensor> inputs);
  void run_on_cpu(std::span<const DLTensor> inputs, std::span<DLTensor> outputs,
                  const IngotRunOptions& options, Profile* profile);
  void run_on_gpu(std::span<const DLTensor> inputs, std::span<DLTensor> outputs,
                  const IngotRunOptions& options, Profile* profile);

  const Entry& entry_;
  Workspace& workspace_;
  States& states_;
  Frame frame_;
  // Both are null for a model that runs on the CPU.
  GpuExecutor* gpu_;
  std::unique_ptr<GpuPorts> gpu_ports_;
  std::unique_ptr<Arguments> arguments_;  // null if the caller passes the ports' own tensors
  StatePorts state_ports_;
  Bindings bindings_;
  StringPorts strings_;
  Profile profile_;
  Arrangement named_inputs_;
  Arrangement named_outputs_;
  std::vector<std::vector<int64_t>> inferred_shapes_;
  bool shapes_are_stale_ = true;
  Executor executor_;
};

}  // namespace ingot::runtime
