#include "runtime/devices/cuda/device.hpp"

#include <ingot/library.h>

#include <array>
#include <bit>

#include "runtime/devices/cuda/queue.hpp"
#include "runtime/os/failure.hpp"

namespace ingot::runtime::cuda {
namespace {

/// The driver writes CUDA 12.4 as 12040, and the graph writes PTX 8.4 as 84.
[[noreturn]] void refuse_old_driver(int version, int ptx_version) {
  fail(INGOT_UNSUPPORTED_MACHINE, "the NVIDIA driver is too old: it supports CUDA ", version / 1000, ".",
       version % 1000 / 10, ", which cannot load PTX ", ptx_version / 10, ".", ptx_version % 10,
       "; update it, or compile with an older -arch in --target");
}

/// PTX x.y came out with CUDA (x + 4).y, or later.
int least_driver_for(int ptx_version) { return ((ptx_version / 10 + 4) * 1000) + (ptx_version % 10 * 10); }

}  // namespace

CudaDevice::CudaDevice(std::span<const Plan> plans, const char* ptx, const IngotModelOptions& options)
    : context_(options),
      max_blocks_(attribute(DeviceAttribute::max_grid_dim_x)),
      has_early_starts_(plans[0].target.compute_capability >= 90) {
  std::array<char, 256> product{};
  cu_.device_name(product.data(), product.size() - 1, context_.device());
  name_ = concat("cuda:", context_.ordinal(), " (", product.data(), ")");
  require_capability(plans[0].target.compute_capability);
  transfers_ = create_stream();
  if (ptx == nullptr) return;

  const ContextScope scope(context());
  load_module(ptx, plans[0].target.ptx_version);
  for (const Plan& plan : plans) find_functions(plan);
}

int CudaDevice::attribute(DeviceAttribute which) const {
  int value = 0;
  cu_.device_attribute(&value, which, context_.device());
  return value;
}

void CudaDevice::require_capability(int needed) const {
  const int present = (10 * attribute(DeviceAttribute::compute_capability_major)) +
                      attribute(DeviceAttribute::compute_capability_minor);
  if (present >= needed) return;
  fail(INGOT_UNSUPPORTED_MACHINE, "the model was compiled for sm_", needed, ", and ", name_, " is sm_",
       present, "; compile with --target \"cuda -arch=sm_", present, "\"");
}

void CudaDevice::load_module(const char* ptx, int ptx_version) {
  int version = 0;
  cu_.version(&version);
  if (version < least_driver_for(ptx_version)) refuse_old_driver(version, ptx_version);

  std::array<char, 4096> log{};
  std::array options{JitOption::error_log_buffer, JitOption::error_log_buffer_size_bytes};
  // An option that is a number takes the place of the pointer.
  std::array<void*, 2> values{log.data(), std::bit_cast<void*>(log.size() - 1)};
  Handle loaded = nullptr;
  const DriverStatus status =
      cu_.load_module.attempt(&loaded, ptx, options.size(), options.data(), values.data());
  if (status == error_unsupported_ptx_version) refuse_old_driver(version, ptx_version);
  if (status == error_invalid_ptx) {
    fail(INGOT_UNSUPPORTED_MACHINE, "the driver of ", name_, " cannot compile the PTX:\n", log.data());
  }
  cu_.load_module.check(status);
  module_ = {loaded, Destroy{context(), &cu_.unload_module}};
}

Handle CudaDevice::optional_function(const char* name) const {
  Handle function = nullptr;
  const DriverStatus status = cu_.get_function.attempt(&function, module_.get(), name);
  if (status == error_not_found) return nullptr;
  cu_.get_function.check(status);
  return function;
}

void CudaDevice::find_functions(const Plan& plan) {
  copy_kernel_ = optional_function(INGOT_KERNEL_PREFIX INGOT_COPY_KERNEL);
  if (plan.draw_count != 0) draw_kernel_ = optional_function(INGOT_KERNEL_PREFIX INGOT_DRAW_KERNEL);
  functions_.resize(plan.kernels.size());
  for (const Call& call : plan.calls) {
    if (!call.on_gpu) continue;
    const std::string& kernel = plan.kernels[call.kernel];
    Handle& function = functions_[call.kernel];
    if (function == nullptr)
      cu_.get_function(&function, module_.get(), (INGOT_KERNEL_PREFIX + kernel).c_str());
    if (const unsigned bytes = dynamic_shared_bytes(call); bytes != 0) {
      cu_.set_function_attribute(function, FunctionAttribute::max_dynamic_shared_size_bytes,
                                 static_cast<int>(bytes));
    }
    int limit = 0;
    cu_.function_attribute(&limit, FunctionAttribute::max_threads_per_block, function);
    if (std::cmp_greater(call.threads, limit)) {
      fail(INGOT_UNSUPPORTED_MACHINE, "kernel ", kernel, " needs ", call.threads, " threads in a block, and ",
           name_, " allows it ", limit);
    }
  }
}

Address CudaDevice::allocate(size_t bytes) const {
  const ContextScope scope(context());
  Pointer pointer = 0;
  const DriverStatus status = cu_.allocate.attempt(&pointer, bytes);
  if (status == error_out_of_memory) {
    fail(INGOT_OUT_OF_MEMORY, "out of device memory: cannot allocate ", bytes, " bytes on ", name_);
  }
  cu_.allocate.check(status);
  return {nullptr, pointer};
}

void CudaDevice::release(Address memory) const noexcept {
  free_in(context(), cu_.free, Pointer{memory.offset});
}

void CudaDevice::write(Address to, std::span<const std::byte> from) const {
  const ContextScope scope(context());
  cu_.upload(to.offset, from.data(), from.size(), transfers_.get());
  cu_.synchronize(transfers_.get());
}

void CudaDevice::read(std::span<std::byte> to, Address from) const {
  const ContextScope scope(context());
  cu_.download(to.data(), from.offset, to.size(), transfers_.get());
  cu_.synchronize(transfers_.get());
}

int32_t CudaDevice::call(IngotFunction& function, IngotCall& arguments) const {
  const ContextScope scope(context());
  arguments.device_context = context();
  return function(&arguments);
}

std::unique_ptr<Queue> CudaDevice::make_queue() const { return std::make_unique<CudaQueue>(*this); }

Owned CudaDevice::create_stream() const {
  return create(context(), cu_.create_stream, cu_.destroy_stream, stream_non_blocking);
}

Owned CudaDevice::create_event(unsigned flags) const {
  return create(context(), cu_.create_event, cu_.destroy_event, flags);
}

}  // namespace ingot::runtime::cuda
