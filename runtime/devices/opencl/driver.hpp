// The part of OpenCL 1.2 that the runtime uses, declared here so that building needs no SDK.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "runtime/devices/entry_point.hpp"

namespace ingot::runtime::opencl {

/// Any of cl_platform_id, cl_device_id, cl_context, cl_command_queue, cl_mem, cl_program, cl_kernel,
/// cl_event.
using Handle = void*;
using Bits = uint64_t;  // cl_bitfield

/// Each of these has the name of a constant of cl.h, without "CL_".
enum class Info : uint32_t {
  platform_extensions = 0x0904,
  device_type = 0x1000,
  device_max_work_group_size = 0x1004,
  device_max_work_item_sizes = 0x1005,
  device_address_bits = 0x100D,
  device_max_mem_alloc_size = 0x1010,
  device_max_parameter_size = 0x1017,
  device_single_fp_config = 0x101B,
  device_local_mem_size = 0x1023,
  device_name = 0x102B,
  device_extensions = 0x1030,
  device_platform = 0x1031,
  context_devices = 0x1081,
  queue_context = 0x1090,
  queue_device = 0x1091,
  queue_properties = 0x1093,
  mem_type = 0x1100,
  mem_flags = 0x1101,
  mem_size = 0x1102,
  mem_host_ptr = 0x1103,
  mem_context = 0x1106,
  mem_associated_memobject = 0x1107,
  mem_offset = 0x1108,
  program_build_log = 0x1183,
  kernel_work_group_size = 0x11B0,
  kernel_local_mem_size = 0x11B2,
  profiling_command_start = 0x1282,
  profiling_command_end = 0x1283,
};
constexpr Bits device_type_gpu = 1 << 2;
constexpr Bits device_type_all = 0xFFFFFFFF;
constexpr Bits fp_correctly_rounded_divide_sqrt = 1 << 7;
constexpr Bits queue_out_of_order_exec_mode_enable = 1 << 0;
constexpr Bits queue_profiling_enable = 1 << 1;
constexpr Bits mem_read_write = 1 << 0;
constexpr Bits mem_write_only = 1 << 1;
constexpr Bits mem_read_only = 1 << 2;
constexpr intptr_t context_platform = 0x1084;
constexpr uint32_t mem_object_buffer = 0x10F0;
constexpr DriverStatus mem_object_allocation_failure = -4;
constexpr DriverStatus out_of_resources = -5;
constexpr DriverStatus out_of_host_memory = -6;
constexpr DriverStatus build_program_failure = -11;

[[noreturn]] void refuse(const char* function, DriverStatus status);

struct Driver {
  template <typename... Parameters>
  using Function = EntryPoint<refuse, DriverStatus(Parameters...)>;
  template <typename... Parameters>
  using Creator = EntryPoint<refuse, Handle(Parameters..., DriverStatus*)>;
  template <typename... Objects>
  using Query = Function<Objects..., Info, size_t, void*, size_t*>;
  /// Between a queue, and the events to wait for and to return.
  template <typename... Parameters>
  using Command = Function<Handle, Parameters..., uint32_t, const Handle*, Handle*>;

  DriverLibrary library{"libOpenCL.so.1", "install an OpenCL 1.2 driver and an ICD loader",
                        "clGetPlatformIDs"};

  Function<uint32_t, Handle*, uint32_t*> get_platforms{library, "clGetPlatformIDs"};
  Function<Handle, Bits, uint32_t, Handle*, uint32_t*> get_devices{library, "clGetDeviceIDs"};

  Query<Handle> platform_info{library, "clGetPlatformInfo"};
  Query<Handle> device_info{library, "clGetDeviceInfo"};
  Query<Handle> context_info{library, "clGetContextInfo"};
  Query<Handle> queue_info{library, "clGetCommandQueueInfo"};
  Query<Handle> memory_info{library, "clGetMemObjectInfo"};
  Query<Handle> profiling_info{library, "clGetEventProfilingInfo"};
  Query<Handle, Handle> build_info{library, "clGetProgramBuildInfo"};
  Query<Handle, Handle> work_group_info{library, "clGetKernelWorkGroupInfo"};

  Creator<const intptr_t*, uint32_t, const Handle*, void*, void*> create_context{library, "clCreateContext"};
  Creator<Handle, Handle, Bits> create_queue{library, "clCreateCommandQueue"};
  Creator<Handle, Bits, size_t, void*> create_buffer{library, "clCreateBuffer"};
  Creator<Handle, uint32_t, const char**, const size_t*> create_program{library, "clCreateProgramWithSource"};
  Creator<Handle, const char*> create_kernel{library, "clCreateKernel"};

  Function<Handle> retain_context{library, "clRetainContext"};
  Function<Handle> retain_queue{library, "clRetainCommandQueue"};
  Function<Handle> release_context{library, "clReleaseContext"};
  Function<Handle> release_queue{library, "clReleaseCommandQueue"};
  Function<Handle> release_memory{library, "clReleaseMemObject"};
  Function<Handle> release_program{library, "clReleaseProgram"};
  Function<Handle> release_kernel{library, "clReleaseKernel"};
  Function<Handle> release_event{library, "clReleaseEvent"};

  Function<Handle, uint32_t, const Handle*, const char*, void*, void*> build{library, "clBuildProgram"};
  Function<Handle, uint32_t, size_t, const void*> set_argument{library, "clSetKernelArg"};

  Command<Handle, uint32_t, const size_t*, const size_t*, const size_t*> launch{library,
                                                                                "clEnqueueNDRangeKernel"};
  Command<Handle, uint32_t, size_t, size_t, void*> read{library, "clEnqueueReadBuffer"};
  Command<Handle, uint32_t, size_t, size_t, const void*> write{library, "clEnqueueWriteBuffer"};
  Command<Handle, Handle, size_t, size_t, size_t> copy{library, "clEnqueueCopyBuffer"};
  Command<> marker{library, "clEnqueueMarkerWithWaitList"};
  Command<> barrier{library, "clEnqueueBarrierWithWaitList"};
  Function<Handle> flush{library, "clFlush"};
  Function<Handle> finish{library, "clFinish"};
};

/// Opens the driver the first time.
const Driver& driver();

struct Release {
  const Driver::Function<Handle>* release = nullptr;
  void operator()(Handle handle) const { release->attempt(handle); }
};
using Owned = std::unique_ptr<void, Release>;

inline Owned own(Handle handle, const Driver::Function<Handle>& release) {
  return {handle, Release{&release}};
}

Owned create(const auto& creator, const Driver::Function<Handle>& release, auto... arguments) {
  DriverStatus status = 0;
  Owned created = own(creator.attempt(arguments..., &status), release);
  creator.check(status);
  return created;
}

template <typename T>
T get(const auto& query, Info info, auto... objects) {
  T value{};
  query(objects..., info, sizeof(T), static_cast<void*>(&value), nullptr);
  return value;
}

template <typename T>
std::vector<T> get_list(const auto& query, Info info, auto... objects) {
  size_t bytes = 0;
  query(objects..., info, 0, nullptr, &bytes);
  std::vector<T> items(bytes / sizeof(T));
  if (bytes != 0) query(objects..., info, bytes, static_cast<void*>(items.data()), nullptr);
  return items;
}

std::string get_text(const auto& query, Info info, auto... objects) {
  std::vector<char> letters = get_list<char>(query, info, objects...);
  letters.push_back(0);
  return letters.data();
}

}  // namespace ingot::runtime::opencl
