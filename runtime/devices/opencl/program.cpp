#include "runtime/devices/opencl/program.hpp"

#include <algorithm>
#include <bit>

#include "runtime/os/failure.hpp"

namespace ingot::runtime::opencl {
namespace {

template <typename T>
T property(const OpenClDevice& device, Info info) {
  return get<T>(driver().device_info, info, device.handle());
}

void require_threads(const OpenClDevice& device, const std::string& kernel, size_t needed, size_t limit) {
  if (needed <= limit) return;
  fail(INGOT_UNSUPPORTED_MACHINE, "kernel ", kernel, " needs ", needed, " threads in a work-group, and ",
       device.name(), " allows it ", limit,
       "; compile with --target \"opencl -max-threads=", std::bit_floor(limit), "\"");
}

void require_local_memory(const OpenClDevice& device, const std::string& kernel, size_t declared,
                          size_t used) {
  const auto limit = property<uint64_t>(device, Info::device_local_mem_size);
  if (used <= limit) return;
  const size_t overhead = std::min(used - std::min(declared, used), limit);
  fail(INGOT_UNSUPPORTED_MACHINE, "kernel ", kernel, " needs ", used, " bytes of local memory, and ",
       device.name(), " has ", limit, "; compile with --target \"opencl -max-shared-bytes=", limit - overhead,
       "\"");
}

void require_arguments(const OpenClDevice& device, const std::string& kernel, const Call& call) {
  const size_t pointer_bytes = property<uint32_t>(device, Info::device_address_bits) / 8;
  const size_t needed = ((call.buffers.size() + 1) * pointer_bytes) +
                        ((call.buffers.size() + call.sizes.size()) * sizeof(int64_t)) + sizeof(int32_t);
  const auto limit = property<size_t>(device, Info::device_max_parameter_size);
  if (needed <= limit) return;
  fail(INGOT_UNSUPPORTED_MACHINE, "kernel ", kernel, " needs ", needed, " bytes of arguments, and ",
       device.name(), " allows ", limit, "; compile with -O0, or for another --target");
}

}  // namespace

void check_device_limits(const OpenClDevice& device, const Plan& plan) {
  const Driver& cl = driver();
  if (plan.target.needs_float64 &&
      get_text(cl.device_info, Info::device_extensions, device.handle()).find("cl_khr_fp64") ==
          std::string::npos) {
    fail(INGOT_UNSUPPORTED_MACHINE, "the model computes in float64, and ", device.name(),
         " lacks cl_khr_fp64; export the model in float32, or compile with --target llvm");
  }
  const size_t max_threads =
      std::min(property<size_t>(device, Info::device_max_work_group_size),
               get_list<size_t>(cl.device_info, Info::device_max_work_item_sizes, device.handle()).at(0));
  for (const Call& call : plan.calls) {
    if (!call.on_gpu) continue;
    const std::string& kernel = plan.kernels[call.kernel];
    require_threads(device, kernel, call.threads, max_threads);
    require_local_memory(device, kernel, call.shared_bytes, call.shared_bytes);
    require_arguments(device, kernel, call);
  }
}

Owned build_program(const OpenClDevice& device, const char* source) {
  const Driver& cl = driver();
  std::string options = "-cl-std=CL1.2 -w";
  if ((property<Bits>(device, Info::device_single_fp_config) & fp_correctly_rounded_divide_sqrt) != 0) {
    options += " -cl-fp32-correctly-rounded-divide-sqrt";
  }
  Owned program = create(cl.create_program, cl.release_program, device.context(), 1U, &source, nullptr);
  Handle target = device.handle();
  const DriverStatus status = cl.build.attempt(program.get(), 1, &target, options.c_str(), nullptr, nullptr);
  if (status == build_program_failure) {
    fail(INGOT_UNSUPPORTED_MACHINE, "the driver of ", device.name(), " cannot build the kernels:\n",
         get_text(cl.build_info, Info::program_build_log, program.get(), target));
  }
  cl.build.check(status);
  return program;
}

void check_kernel_limits(const OpenClDevice& device, const Plan& plan, std::span<const Owned> kernels) {
  const auto& query = driver().work_group_info;
  for (const Call& call : plan.calls) {
    if (!call.on_gpu) continue;
    const std::string& name = plan.kernels[call.kernel];
    Handle kernel = kernels[call.kernel].get();
    require_threads(device, name, call.threads,
                    get<size_t>(query, Info::kernel_work_group_size, kernel, device.handle()));
    require_local_memory(device, name, call.shared_bytes,
                         get<uint64_t>(query, Info::kernel_local_mem_size, kernel, device.handle()));
  }
}

}  // namespace ingot::runtime::opencl
