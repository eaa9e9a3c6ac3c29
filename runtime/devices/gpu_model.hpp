// The part of a Model that is on a GPU: its kernels and weights. Immutable.
#pragma once

#include <ingot/ingot.h>
#include <ingot/library.h>

#include <memory>
#include <vector>

#include "runtime/devices/device.hpp"
#include "runtime/plan/plan.hpp"

namespace ingot::runtime {

class GpuModel {
 public:
  GpuModel(const Plan& plan, const IngotLibrary& library, const IngotModelOptions& options);

  [[nodiscard]] const Device& device() const { return *device_; }
  /// For a weight buffer on the GPU.
  [[nodiscard]] Address weight(BufferIndex buffer) const { return weights_[buffer]; }

 private:
  void upload_weights(const Plan& plan, const std::byte* weights);

  std::unique_ptr<const Device> device_;
  std::vector<DeviceMemory> pieces_;
  std::vector<Address> weights_;
};

}  // namespace ingot::runtime
