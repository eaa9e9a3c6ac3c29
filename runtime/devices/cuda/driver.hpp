// The part of the CUDA driver API that the runtime uses, declared here so that building needs no toolkit.
// Every symbol is in the drivers of CUDA 11.4 and later, but for those of `NewDriver`.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "runtime/devices/entry_point.hpp"

namespace ingot::runtime::cuda {

/// Any of CUcontext, CUmodule, CUfunction, CUstream, CUevent, CUgraph and CUgraphExec.
using Handle = void*;
using Pointer = uint64_t;  // CUdeviceptr

/// Each of these has the name of a constant of cuda.h, without its prefix.
enum class DeviceAttribute : int {
  max_grid_dim_x = 5,
  compute_capability_major = 75,
  compute_capability_minor = 76,
};
enum class FunctionAttribute : int { max_threads_per_block = 0, max_dynamic_shared_size_bytes = 8 };
enum class PointerAttribute : int {
  context = 1,
  memory_type = 2,
  buffer_id = 7,
  is_managed = 8,
  device_ordinal = 9,
  range_start_addr = 11,
  range_size = 12,
};
enum class JitOption : int { error_log_buffer = 5, error_log_buffer_size_bytes = 6 };
constexpr int launch_attribute_programmatic_stream_serialization = 6;
constexpr unsigned memorytype_device = 2;
constexpr unsigned stream_non_blocking = 1;
constexpr unsigned event_default = 0;
constexpr unsigned event_disable_timing = 2;
constexpr int stream_capture_status_none = 0;
constexpr int stream_capture_mode_thread_local = 1;
constexpr DriverStatus error_out_of_memory = 2;
constexpr DriverStatus error_no_device = 100;
constexpr DriverStatus error_invalid_ptx = 218;
constexpr DriverStatus error_unsupported_ptx_version = 222;
constexpr DriverStatus error_invalid_handle = 400;
constexpr DriverStatus error_not_found = 500;

struct LaunchAttribute {  // CUlaunchAttribute
  int id = 0;
  alignas(8) std::array<int, 16> value{};
};

struct LaunchConfig {  // CUlaunchConfig
  std::array<unsigned, 3> grid{};
  std::array<unsigned, 3> block{};
  unsigned shared_bytes = 0;
  Handle stream = nullptr;
  const LaunchAttribute* attributes = nullptr;
  unsigned attribute_count = 0;
};

[[noreturn]] void refuse(const char* function, DriverStatus status);

struct Driver {
  template <typename... Parameters>
  using Function = EntryPoint<refuse, DriverStatus(Parameters...)>;

  DriverLibrary library{"libcuda.so.1", "install an NVIDIA driver for CUDA 11.4 or later"};

  Function<unsigned> init{library, "cuInit"};
  Function<int*> version{library, "cuDriverGetVersion"};
  Function<DriverStatus, const char**> error_name{library, "cuGetErrorName"};
  Function<DriverStatus, const char**> error_string{library, "cuGetErrorString"};

  Function<int*> device_count{library, "cuDeviceGetCount"};
  Function<int*, int> get_device{library, "cuDeviceGet"};
  Function<char*, int, int> device_name{library, "cuDeviceGetName"};
  Function<int*, DeviceAttribute, int> device_attribute{library, "cuDeviceGetAttribute"};

  Function<Handle*, int> retain_primary_context{library, "cuDevicePrimaryCtxRetain"};
  Function<int> release_primary_context{library, "cuDevicePrimaryCtxRelease_v2"};
  Function<Handle*> current_context{library, "cuCtxGetCurrent"};
  Function<int*> current_device{library, "cuCtxGetDevice"};
  Function<Handle> push_context{library, "cuCtxPushCurrent_v2"};
  Function<Handle*> pop_context{library, "cuCtxPopCurrent_v2"};

  Function<Handle*, const void*, unsigned, JitOption*, void**> load_module{library, "cuModuleLoadDataEx"};
  Function<Handle> unload_module{library, "cuModuleUnload"};
  Function<Handle*, Handle, const char*> get_function{library, "cuModuleGetFunction"};
  Function<int*, FunctionAttribute, Handle> function_attribute{library, "cuFuncGetAttribute"};
  Function<Handle, FunctionAttribute, int> set_function_attribute{library, "cuFuncSetAttribute"};
  /// The function, the grid's and the block's x, y and z, dynamic shared bytes, the stream, the parameters.
  Function<Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle, void**,
           void**>
      launch{library, "cuLaunchKernel"};

  Function<Pointer*, size_t> allocate{library, "cuMemAlloc_v2"};
  Function<Pointer> free{library, "cuMemFree_v2"};
  Function<unsigned, PointerAttribute*, void**, Pointer> pointer_attributes{library,
                                                                            "cuPointerGetAttributes"};
  Function<Pointer, const void*, size_t, Handle> upload{library, "cuMemcpyHtoDAsync_v2"};
  Function<void*, Pointer, size_t, Handle> download{library, "cuMemcpyDtoHAsync_v2"};
  Function<Pointer, Pointer, size_t, Handle> copy{library, "cuMemcpyDtoDAsync_v2"};

  Function<Handle*, unsigned> create_stream{library, "cuStreamCreate"};
  Function<Handle> destroy_stream{library, "cuStreamDestroy_v2"};
  Function<Handle> synchronize{library, "cuStreamSynchronize"};
  Function<Handle, Handle, unsigned> wait_for_event{library, "cuStreamWaitEvent"};

  Function<Handle*, unsigned> create_event{library, "cuEventCreate"};
  Function<Handle> destroy_event{library, "cuEventDestroy_v2"};
  Function<Handle, Handle> record_event{library, "cuEventRecord"};
  Function<float*, Handle, Handle> elapsed_time{library, "cuEventElapsedTime"};

  Function<Handle, int*> capture_status{library, "cuStreamIsCapturing"};
  Function<Handle, int> begin_capture{library, "cuStreamBeginCapture_v2"};
  Function<Handle, Handle*> end_capture{library, "cuStreamEndCapture"};
  Function<Handle*, Handle, uint64_t> instantiate_graph{library, "cuGraphInstantiateWithFlags"};
  Function<Handle, Handle> launch_graph{library, "cuGraphLaunch"};
  Function<Handle> destroy_graph{library, "cuGraphDestroy"};
  Function<Handle> destroy_executable_graph{library, "cuGraphExecDestroy"};
};

/// From CUDA 12.3 on, a kernel can start before the last one has ended, in a graph too.
struct NewDriver {
  static constexpr int least_version = 12030;

  const DriverLibrary& library;
  Driver::Function<const LaunchConfig*, Handle, void**, void**> launch_with{library, "cuLaunchKernelEx"};
};

/// Opens the driver the first time.
const Driver& driver();
/// Null if the driver is older.
const NewDriver* new_driver();

/// Makes a context current while it lives, and then leaves the thread as it found it.
class ContextScope {
 public:
  explicit ContextScope(Handle context);
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope();

 private:
  bool has_pushed_ = false;
};

/// Calls a function that frees something. It fails when the context or the driver has gone, as at exit, and
/// then there is nothing left to free.
template <typename Object>
void free_in(Handle context, const Driver::Function<Object>& function, Object object) noexcept {
  if (driver().push_context.attempt(context) != 0) return;
  function.attempt(object);
  driver().pop_context.attempt(&context);
}

struct Destroy {
  Handle context = nullptr;
  const Driver::Function<Handle>* function = nullptr;
  void operator()(Handle handle) const { free_in(context, *function, handle); }
};
using Owned = std::unique_ptr<void, Destroy>;

Owned create(Handle context, const auto& creator, const Driver::Function<Handle>& destroy,
             auto... arguments) {
  const ContextScope scope(context);
  Handle handle = nullptr;
  creator(&handle, arguments...);
  return {handle, Destroy{context, &destroy}};
}

}  // namespace ingot::runtime::cuda
