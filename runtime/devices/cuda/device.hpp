// An NVIDIA GPU with a model's PTX loaded.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/devices/cuda/driver.hpp"
#include "runtime/devices/cuda/gpu_context.hpp"
#include "runtime/devices/device.hpp"

namespace ingot::runtime::cuda {

class CudaDevice final : public Device {
 public:
  /// `ptx` is null if no kernel runs on the GPU.
  CudaDevice(std::span<const Plan> plans, const char* ptx, const IngotModelOptions& options);

  [[nodiscard]] DLDevice id() const override { return {kDLCUDA, context_.ordinal()}; }
  [[nodiscard]] const std::string& name() const override { return name_; }
  [[nodiscard]] size_t max_allocation_bytes() const override { return INT64_MAX; }
  [[nodiscard]] int64_t max_blocks(size_t /*threads*/) const override { return max_blocks_; }
  [[nodiscard]] Address allocate(size_t bytes) const override;
  void release(Address memory) const noexcept override;
  void write(Address to, std::span<const std::byte> from) const override;
  void read(std::span<std::byte> to, Address from) const override;
  [[nodiscard]] std::unique_ptr<Queue> make_queue() const override;
  int32_t call(IngotFunction& function, IngotCall& arguments) const override;

  [[nodiscard]] Handle context() const { return context_.handle(); }
  [[nodiscard]] Handle function(uint32_t kernel) const { return functions_[kernel]; }
  /// Each is null if the module has none.
  [[nodiscard]] Handle copy_kernel() const { return copy_kernel_; }
  [[nodiscard]] Handle draw_kernel() const { return draw_kernel_; }
  [[nodiscard]] bool has_early_starts() const { return has_early_starts_; }
  /// One that is not ordered with the default stream.
  [[nodiscard]] Owned create_stream() const;
  [[nodiscard]] Owned create_event(unsigned flags) const;

 private:
  [[nodiscard]] int attribute(DeviceAttribute which) const;
  void require_capability(int needed) const;
  void load_module(const char* ptx, int ptx_version);
  [[nodiscard]] Handle optional_function(const char* name) const;
  void find_functions(const Plan& plan);

  const Driver& cu_ = driver();
  GpuContext context_;
  std::string name_;
  int64_t max_blocks_;
  bool has_early_starts_;
  Owned transfers_;
  Owned module_;
  std::vector<Handle> functions_;
  Handle copy_kernel_ = nullptr;
  Handle draw_kernel_ = nullptr;
};

}  // namespace ingot::runtime::cuda
