// The runtime prefers the OpenCL functions that its program has, so these take the place of the driver's.
#include "tests/runtime/opencl/spy.hpp"

#include <dlfcn.h>

#include <cstring>

namespace {

ingot::testing::Spy* spy = nullptr;

void apply_limit(cl_uint property, void* value) {
  if (spy == nullptr || value == nullptr || !spy->limits.contains(property)) return;
  std::memcpy(value, &spy->limits[property], sizeof(cl_ulong));
}

}  // namespace

ingot::testing::Spy::Spy() { spy = this; }
ingot::testing::Spy::~Spy() { spy = nullptr; }

#define REAL(function) reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function))

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cl_int clGetDeviceInfo(cl_device_id device, cl_device_info property, size_t room, void* value,
                       size_t* bytes) {
  if (spy != nullptr && spy->hides_extensions && property == CL_DEVICE_EXTENSIONS)
    property = CL_DEVICE_PROFILE;
  const cl_int status = REAL(clGetDeviceInfo)(device, property, room, value, bytes);
  apply_limit(property, value);
  return status;
}

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info property,
                                size_t room, void* value, size_t* bytes) {
  const cl_int status = REAL(clGetKernelWorkGroupInfo)(kernel, device, property, room, value, bytes);
  apply_limit(property, value);
  return status;
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char** sources,
                                     const size_t* lengths, cl_int* status) {
  const char* spoiled = "#error spoiled by the spy";
  if (spy != nullptr && spy->spoils_source) sources = &spoiled;
  return REAL(clCreateProgramWithSource)(context, count, sources, lengths, status);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t bytes, void* host, cl_int* status) {
  if (spy != nullptr) {
    if (spy->allocations_left == 0) {
      *status = CL_MEM_OBJECT_ALLOCATION_FAILURE;
      return nullptr;
    }
    if (spy->allocations_left > 0) --spy->allocations_left;
    ++spy->allocations;
  }
  return REAL(clCreateBuffer)(context, flags, bytes, host, status);
}

cl_int clReleaseMemObject(cl_mem memory) {
  if (spy != nullptr) ++spy->releases;
  return REAL(clReleaseMemObject)(memory);
}

cl_int clEnqueueCopyBuffer(cl_command_queue queue, cl_mem from, cl_mem to, size_t from_offset,
                           size_t to_offset, size_t bytes, cl_uint event_count, const cl_event* events,
                           cl_event* event) {
  if (spy != nullptr) ++spy->copies;
  return REAL(clEnqueueCopyBuffer)(queue, from, to, from_offset, to_offset, bytes, event_count, events,
                                   event);
}

cl_int clFinish(cl_command_queue queue) {
  if (spy != nullptr) ++spy->waits;
  return REAL(clFinish)(queue);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
