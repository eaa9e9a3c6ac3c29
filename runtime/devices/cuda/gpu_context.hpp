// Chooses the GPU and the CUDA context that a model works in.
#pragma once

#include <ingot/ingot.h>

#include "runtime/devices/cuda/driver.hpp"

namespace ingot::runtime::cuda {

class GpuContext {
 public:
  /// The options' context, else the thread's current one unless they name another GPU, else a primary one.
  explicit GpuContext(const IngotModelOptions& options);
  GpuContext(const GpuContext&) = delete;
  GpuContext& operator=(const GpuContext&) = delete;
  ~GpuContext();

  [[nodiscard]] Handle handle() const { return context_; }
  [[nodiscard]] int ordinal() const { return ordinal_; }
  /// The CUdevice.
  [[nodiscard]] int device() const { return device_; }

 private:
  Handle context_ = nullptr;
  int ordinal_ = 0;
  int device_ = 0;
  bool is_retained_ = false;
};

}  // namespace ingot::runtime::cuda
