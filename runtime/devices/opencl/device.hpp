// An OpenCL device, in the caller's context or one of its own, with a model's program built for it.
#pragma once

#include <string>
#include <vector>

#include "runtime/devices/device.hpp"
#include "runtime/devices/opencl/driver.hpp"

namespace ingot::runtime::opencl {

class OpenClDevice final : public Device {
 public:
  /// `source` is null if no kernel runs on the GPU. The plan must outlive the device.
  OpenClDevice(std::span<const Plan> plans, const char* source, const IngotModelOptions& options);

  [[nodiscard]] DLDevice id() const override { return {kDLOpenCL, number_}; }
  [[nodiscard]] const std::string& name() const override { return name_; }
  [[nodiscard]] size_t max_allocation_bytes() const override { return max_allocation_bytes_; }
  [[nodiscard]] int64_t max_blocks(size_t threads) const override;
  [[nodiscard]] Address allocate(size_t bytes) const override;
  void release(Address memory) const noexcept override;
  void write(Address to, std::span<const std::byte> from) const override;
  void read(std::span<std::byte> to, Address from) const override;
  [[nodiscard]] std::unique_ptr<Queue> make_queue() const override;
  int32_t call(IngotFunction& function, IngotCall& arguments) const override;

  [[nodiscard]] Handle handle() const { return device_; }
  [[nodiscard]] Handle context() const { return context_.get(); }
  [[nodiscard]] Owned create_queue(Bits properties = 0) const;
  /// By their positions in the plan; null for those that run on the CPU.
  [[nodiscard]] std::vector<Owned> create_kernels() const;

  /// Whether a pointer that the caller gave can be an object of this driver, and so is safe to ask about.
  [[nodiscard]] bool may_be_object(const void* pointer) const;

 private:
  void open_context(Handle given);

  const Driver& cl_ = driver();
  std::span<const Plan> plans_;
  int number_;
  Handle device_ = nullptr;
  Owned context_;
  Owned transfers_;
  Owned program_;
  std::string name_;
  size_t max_allocation_bytes_ = 0;
  uint64_t max_work_items_ = 0;
  bool has_dispatch_tables_ = false;
};

}  // namespace ingot::runtime::opencl
