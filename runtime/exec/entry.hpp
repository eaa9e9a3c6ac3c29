// One entry of a loaded pair. Immutable, but for its draw counts.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "runtime/devices/device.hpp"
#include "runtime/exec/external/externals.hpp"
#include "runtime/plan/metadata_view.hpp"
#include "runtime/plan/plan.hpp"
#include "runtime/plan/port_table.hpp"

namespace ingot::runtime {

class Entry {
 public:
  /// `gpu` is null for a model that runs on the CPU.
  Entry(const Plan& plan, const IngotLibrary& library, const Device* gpu, const IngotModelOptions& options)
      : plan_(plan),
        library_(library),
        device_(gpu != nullptr ? gpu->id() : DLDevice{kDLCPU, 0}),
        inputs_(plan, BufferKind::input),
        outputs_(plan, BufferKind::output),
        metadata_(plan.interface.metadata),
        draw_counts_(plan.draw_count) {
    if (!plan.externals.empty()) externals_.emplace(plan, library, options, gpu);
  }

  [[nodiscard]] const Plan& plan() const { return plan_; }
  [[nodiscard]] const IngotLibrary& library() const { return library_; }
  [[nodiscard]] DLDevice device() const { return device_; }
  [[nodiscard]] const PortTable& inputs() const { return inputs_; }
  [[nodiscard]] const PortTable& outputs() const { return outputs_; }
  [[nodiscard]] const IngotMetadata& metadata() const { return metadata_.get(); }
  /// Null if it calls no external function.
  [[nodiscard]] const Externals* externals() const { return externals_ ? &*externals_ : nullptr; }
  /// How often each draw step has run in the Contexts that share their draws.
  [[nodiscard]] std::span<std::atomic<uint64_t>> draw_counts() const { return draw_counts_; }

 private:
  const Plan& plan_;
  const IngotLibrary& library_;
  DLDevice device_;
  PortTable inputs_;
  PortTable outputs_;
  MetadataView metadata_;
  mutable std::vector<std::atomic<uint64_t>> draw_counts_;
  std::optional<Externals> externals_;
};

}  // namespace ingot::runtime
