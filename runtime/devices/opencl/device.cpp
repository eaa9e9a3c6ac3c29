#include "runtime/devices/opencl/device.hpp"

#include <ingot/library.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "runtime/devices/opencl/program.hpp"
#include "runtime/devices/opencl/queue.hpp"
#include "runtime/os/failure.hpp"

namespace ingot::runtime::opencl {
namespace {

/// The drivers report finding nothing as a failure.
std::vector<Handle> enumerate(const auto& function, auto... arguments) {
  uint32_t count = 0;
  if (function.attempt(arguments..., 0, nullptr, &count) != 0 || count == 0) return {};
  std::vector<Handle> found(count);
  function(arguments..., count, found.data(), nullptr);
  return found;
}

/// Those of every platform, GPUs first.
std::vector<Handle> all_devices(const Driver& cl) {
  std::vector<Handle> devices;
  ptrdiff_t gpu_count = 0;
  for (Handle platform : enumerate(cl.get_platforms)) {
    for (Handle device : enumerate(cl.get_devices, platform, device_type_all)) {
      const bool is_gpu = (get<Bits>(cl.device_info, Info::device_type, device) & device_type_gpu) != 0;
      devices.insert(is_gpu ? devices.begin() + gpu_count++ : devices.end(), device);
    }
  }
  return devices;
}

Handle choose_device(const Driver& cl, const std::vector<Handle>& devices, int number) {
  if (devices.empty()) {
    fail(INGOT_UNSUPPORTED_MACHINE, "no OpenCL device was found; install the OpenCL driver of your GPU");
  }
  if (number >= 0 && number < std::ssize(devices)) return devices[number];
  std::string choices;
  for (size_t i = 0; i < devices.size(); ++i) {
    choices += concat(i == 0 ? "cl:" : ", cl:", i, " (",
                      get_text(cl.device_info, Info::device_name, devices[i]), ")");
  }
  fail(INGOT_UNSUPPORTED_MACHINE, "there is no device cl:", number, "; the devices are ", choices);
}

}  // namespace

OpenClDevice::OpenClDevice(std::span<const Plan> plans, const char* source, const IngotModelOptions& options)
    : plans_(plans), number_(options.device.device_id) {
  open_context(options.device_context);
  transfers_ = create_queue();
  name_ = concat("cl:", number_, " (", get_text(cl_.device_info, Info::device_name, device_), ")");
  max_allocation_bytes_ = get<uint64_t>(cl_.device_info, Info::device_max_mem_alloc_size, device_);
  const auto address_bits = get<uint32_t>(cl_.device_info, Info::device_address_bits, device_);
  max_work_items_ = address_bits < 64 ? UINT32_MAX : UINT64_MAX;
  if (source == nullptr) return;

  for (const Plan& plan : plans) check_device_limits(*this, plan);
  program_ = build_program(*this, source);
  const std::vector<Owned> kernels = create_kernels();
  for (const Plan& plan : plans) check_kernel_limits(*this, plan, kernels);
}

void OpenClDevice::open_context(Handle given) {
  const std::vector<Handle> devices =
      given != nullptr ? get_list<Handle>(cl_.context_info, Info::context_devices, given) : all_devices(cl_);
  device_ = choose_device(cl_, devices, number_);
  auto* platform = get<Handle>(cl_.device_info, Info::device_platform, device_);
  has_dispatch_tables_ =
      get_text(cl_.platform_info, Info::platform_extensions, platform).find("cl_khr_icd") !=
      std::string::npos;
  if (given != nullptr) {
    cl_.retain_context(given);
    context_ = own(given, cl_.release_context);
    return;
  }
  const std::array<intptr_t, 3> properties{context_platform, reinterpret_cast<intptr_t>(platform), 0};
  context_ =
      create(cl_.create_context, cl_.release_context, properties.data(), 1U, &device_, nullptr, nullptr);
}

int64_t OpenClDevice::max_blocks(size_t threads) const {
  // OpenCL has no query for the number of work-groups, and GPUs count them in 32 bits.
  return static_cast<int64_t>(std::min<uint64_t>(max_work_items_ / threads, INT32_MAX));
}

Address OpenClDevice::allocate(size_t bytes) const {
  return {create(cl_.create_buffer, cl_.release_memory, context(), mem_read_write, bytes, nullptr).release()};
}

void OpenClDevice::release(Address memory) const noexcept { cl_.release_memory.attempt(memory.handle); }

void OpenClDevice::write(Address to, std::span<const std::byte> from) const {
  cl_.write(transfers_.get(), to.handle, 1, to.offset, from.size(), from.data(), 0, nullptr, nullptr);
  // A blocking write has only read its source.
  cl_.finish(transfers_.get());
}

void OpenClDevice::read(std::span<std::byte> to, Address from) const {
  cl_.read(transfers_.get(), from.handle, 1, from.offset, to.size(), to.data(), 0, nullptr, nullptr);
}

int32_t OpenClDevice::call(IngotFunction& function, IngotCall& arguments) const {
  arguments.device_context = context();
  return function(&arguments);
}

std::unique_ptr<Queue> OpenClDevice::make_queue() const { return std::make_unique<OpenClQueue>(*this); }

Owned OpenClDevice::create_queue(Bits properties) const {
  return create(cl_.create_queue, cl_.release_queue, context(), device_, properties);
}

std::vector<Owned> OpenClDevice::create_kernels() const {
  std::vector<Owned> kernels(plans_[0].kernels.size());
  for (const Plan& plan : plans_) {
    for (const Call& call : plan.calls) {
      if (!call.on_gpu || kernels[call.kernel]) continue;
      const std::string entry = INGOT_KERNEL_PREFIX + plan.kernels[call.kernel];
      kernels[call.kernel] = create(cl_.create_kernel, cl_.release_kernel, program_.get(), entry.c_str());
    }
  }
  return kernels;
}

/// The ICD loader calls through the table that an object's first word points to, without checking it.
bool OpenClDevice::may_be_object(const void* pointer) const {
  if (!has_dispatch_tables_) return true;
  return reinterpret_cast<uintptr_t>(pointer) % alignof(void*) == 0 &&
         std::memcmp(pointer, transfers_.get(), sizeof(void*)) == 0;
}

}  // namespace ingot::runtime::opencl
