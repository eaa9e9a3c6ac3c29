// Everything that changes while a model runs. ingot.h states the contract of each operation.
#pragma once

#include <ingot/ingot.h>

#include <memory>
#include <span>
#include <vector>

#include "runtime/devices/gpu_executor.hpp"
#include "runtime/devices/gpu_ports.hpp"
#include "runtime/exec/executor.hpp"
#include "runtime/exec/model.hpp"
#include "runtime/exec/ports/arguments.hpp"
#include "runtime/exec/ports/bindings.hpp"
#include "runtime/exec/ports/string_ports.hpp"
#include "runtime/exec/profile.hpp"
#include "runtime/plan/frame.hpp"

namespace ingot::runtime {

class Context {
 public:
  /// Without a `pool`, it has one of its own.
  Context(std::shared_ptr<const Model> model, std::shared_ptr<WorkerPool> pool,
          const IngotContextOptions& options);
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;
  ~Context();

  void run(std::span<const DLTensor> inputs, std::span<DLTensor> outputs, const IngotRunOptions& options);
  void run_named(std::span<const IngotNamedTensor> inputs, std::span<IngotNamedTensor> outputs,
                 const IngotRunOptions& options);
  void infer_shapes(std::span<const DLTensor> inputs, std::span<DLTensor> outputs);
  void wait();

  [[nodiscard]] size_t memory_bytes() const { return heap_.bytes_in_use(); }
  void release_arena();

  [[nodiscard]] int64_t cache_length() const { return caches_.length(); }
  void truncate_cache(int64_t length) { caches_.truncate(length); }

  void seed(uint64_t seed) { executor_.seed(seed); }

  [[nodiscard]] size_t thread_count() const { return executor_.thread_count(); }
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
  /// Returns the inputs, with those of caches filled in.
  std::span<const DLTensor> resolve_shapes(std::span<const DLTensor> inputs);
  void run_on_cpu(std::span<const DLTensor> inputs, std::span<DLTensor> outputs,
                  const IngotRunOptions& options, Profile* profile);
  void run_on_gpu(std::span<const DLTensor> inputs, std::span<DLTensor> outputs,
                  const IngotRunOptions& options, Profile* profile);

  std::shared_ptr<const Model> model_;
  Heap heap_;
  Frame frame_;
  // Both are null for a model that runs on the CPU.
  std::unique_ptr<GpuExecutor> gpu_;
  std::unique_ptr<GpuPorts> gpu_ports_;
  std::unique_ptr<Arguments> arguments_;  // null if the caller passes the ports' own tensors
  Caches caches_;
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
