#include "runtime/devices/cuda/gpu_context.hpp"

#include "runtime/os/failure.hpp"

namespace ingot::runtime::cuda {
namespace {

/// Returns the number of GPUs.
int start_driver(const Driver& cu) {
  int count = 0;
  try {
    if (const DriverStatus status = cu.init.attempt(0); status != error_no_device) {
      cu.init.check(status);
      cu.device_count(&count);
    }
  } catch (const Failure& failure) {
    fail(INGOT_UNSUPPORTED_MACHINE, "the NVIDIA driver cannot start: ", failure.what());
  }
  if (count == 0) {
    fail(INGOT_UNSUPPORTED_MACHINE, "no CUDA device was found; check nvidia-smi and CUDA_VISIBLE_DEVICES");
  }
  return count;
}

int ordinal_of(const Driver& cu, Handle context, int count) {
  const ContextScope scope(context);
  int wanted = 0;
  cu.current_device(&wanted);
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    int device = 0;
    cu.get_device(&device, ordinal);
    if (device == wanted) return ordinal;
  }
  fail(INGOT_DEVICE_ERROR, "the CUDA context is on none of the driver's devices");
}

}  // namespace

GpuContext::GpuContext(const IngotModelOptions& options)
    : context_(options.device_context), ordinal_(options.device.device_id) {
  const Driver& cu = driver();
  const int count = start_driver(cu);
  if (ordinal_ < 0 || ordinal_ >= count) {
    fail(INGOT_UNSUPPORTED_MACHINE, "there is no device cuda:", ordinal_, "; this machine has ", count,
         count == 1 ? " CUDA device" : " CUDA devices");
  }
  if (context_ == nullptr) cu.current_context(&context_);
  if (context_ != nullptr) {
    const int found = ordinal_of(cu, context_, count);
    if (options.device.device_type != kDLCUDA) ordinal_ = found;
    if (found != ordinal_ && options.device_context != nullptr) {
      fail(INGOT_INVALID_ARGUMENT, "the device_context is on cuda:", found,
           ", and the device is cuda:", ordinal_);
    }
    if (found != ordinal_) context_ = nullptr;
  }
  cu.get_device(&device_, ordinal_);
  if (context_ != nullptr) return;
  cu.retain_primary_context(&context_, device_);
  is_retained_ = true;
}

GpuContext::~GpuContext() {
  if (is_retained_) driver().release_primary_context.attempt(device_);
}

}  // namespace ingot::runtime::cuda
