// The part of a Model that is on a GPU: its kernels and weights. Immutable.
#pragma once

#include <ingot/ingot.h>
#include <ingot/library.h>

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "runtime/devices/device.hpp"
#include "runtime/plan/plan.hpp"

namespace ingot::runtime {

class GpuModel {
 public:
  GpuModel(std::span<const Plan> plans, const IngotLibrary& library, const IngotModelOptions& options);

  [[nodiscard]] const Device& device() const { return *device_; }
  /// For a weight buffer on the GPU.
  [[nodiscard]] Address weight(const BufferPlan& buffer) const { return weights_.at(buffer.place); }

 private:
  void upload_weights(std::span<const Plan> plans, const std::byte* weights);

  std::unique_ptr<const Device> device_;
  std::vector<DeviceMemory> pieces_;
  std::map<size_t, Address> weights_;  // by their offsets
};

}  // namespace ingot::runtime
