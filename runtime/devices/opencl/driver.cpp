#include "runtime/devices/opencl/driver.hpp"

#include "runtime/os/failure.hpp"

namespace ingot::runtime::opencl {

void refuse(const char* function, DriverStatus status) {
  // Drivers allocate lazily, so any command may be the one that finds no memory.
  if (status == mem_object_allocation_failure) {
    fail(INGOT_OUT_OF_MEMORY, "out of device memory: ", function, " gave CL_MEM_OBJECT_ALLOCATION_FAILURE");
  }
  if (status == out_of_host_memory) {
    fail(INGOT_OUT_OF_MEMORY, "out of memory: ", function, " gave CL_OUT_OF_HOST_MEMORY");
  }
  fail(INGOT_DEVICE_ERROR, function, " failed with OpenCL error ", status,
       status == out_of_resources ? " (CL_OUT_OF_RESOURCES)" : "");
}

const Driver& driver() {
  static const Driver opened;
  return opened;
}

}  // namespace ingot::runtime::opencl
