// A loaded pair, known to match and to suit this machine.
#pragma once

#include <list>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "runtime/devices/gpu_model.hpp"
#include "runtime/exec/entry.hpp"
#include "runtime/os/file.hpp"
#include "runtime/plan/checksum/weights_check.hpp"
#include "runtime/plan/plan.hpp"
#include "runtime/plan/shared_library.hpp"

namespace ingot::runtime {

class Model {
 public:
  Model(const PairPaths& paths, const IngotModelOptions& options);
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  /// One for each entry.
  [[nodiscard]] std::span<const Plan> plans() const { return plans_; }
  [[nodiscard]] const std::list<Entry>& entries() const { return entries_; }
  [[nodiscard]] std::span<const StatePlan> states() const { return plans_.front().states; }
  /// The same, as the C ABI gives them.
  [[nodiscard]] std::span<const IngotStateInfo> state_infos() const { return state_infos_; }
  /// Null for a model that runs on the CPU.
  [[nodiscard]] const GpuModel* gpu() const { return gpu_ ? &*gpu_ : nullptr; }

  void prefault() const { library_.prefault(); }

 private:
  Model(const PairPaths& paths, const IngotModelOptions& options,
        std::unique_ptr<WeightsCheck> weights_check);

  std::vector<Plan> plans_;
  SharedLibrary library_;
  std::vector<IngotStateInfo> state_infos_;
  std::optional<GpuModel> gpu_;
  std::list<Entry> entries_;  // last, since the destroy hooks of external nodes use the library and the GPU
};

}  // namespace ingot::runtime
