// A loaded pair, known to match and to suit this machine. Immutable, but for its draw counts.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "runtime/devices/gpu_model.hpp"
#include "runtime/exec/external/externals.hpp"
#include "runtime/os/file.hpp"
#include "runtime/plan/checksum/weights_check.hpp"
#include "runtime/plan/metadata_view.hpp"
#include "runtime/plan/plan.hpp"
#include "runtime/plan/port_table.hpp"
#include "runtime/plan/shared_library.hpp"

namespace ingot::runtime {

class Model {
 public:
  Model(const PairPaths& paths, const IngotModelOptions& options);
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] const IngotLibrary& library() const { return library_.table(); }
  [[nodiscard]] const PortTable& inputs() const { return inputs_; }
  [[nodiscard]] const PortTable& outputs() const { return outputs_; }
  [[nodiscard]] const IngotMetadata& metadata() const { return metadata_.get(); }
  /// Null for a model that runs on the CPU.
  [[nodiscard]] const GpuModel* gpu() const { return gpu_ ? &*gpu_ : nullptr; }
  /// Null for a model that calls no external function.
  [[nodiscard]] const Externals* externals() const { return externals_ ? &*externals_ : nullptr; }
  [[nodiscard]] DLDevice device() const { return gpu_ ? gpu_->device().id() : DLDevice{kDLCPU, 0}; }
  /// How often each draw step has run in the Contexts that share their draws.
  [[nodiscard]] std::span<std::atomic<uint64_t>> draw_counts() const { return draw_counts_; }

 private:
  Model(const PairPaths& paths, const IngotModelOptions& options,
        std::unique_ptr<WeightsCheck> weights_check);

  Plan plan_;
  SharedLibrary library_;
  PortTable inputs_;
  PortTable outputs_;
  MetadataView metadata_;
  mutable std::vector<std::atomic<uint64_t>> draw_counts_;
  std::optional<GpuModel> gpu_;
  std::optional<Externals> externals_;  // last, since its destroy hooks use the library and the GPU
};

}  // namespace ingot::runtime
