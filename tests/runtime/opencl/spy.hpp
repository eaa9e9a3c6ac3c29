// Stands between the runtime and the OpenCL driver, to count its calls and to play a smaller device.
#pragma once

#include <CL/cl.h>

#include <atomic>
#include <map>

namespace ingot::testing {

/// Acts while it lives.
struct Spy {
  Spy();
  Spy(const Spy&) = delete;
  Spy& operator=(const Spy&) = delete;
  ~Spy();

  /// Answers for 64-bit properties of devices and kernels.
  std::map<cl_uint, cl_ulong> limits;
  bool hides_extensions = false;
  bool spoils_source = false;
  int allocations_left = -1;  // negative for no end

  std::atomic<int> allocations = 0;
  std::atomic<int> releases = 0;
  std::atomic<int> copies = 0;
  std::atomic<int> waits = 0;
};

}  // namespace ingot::testing
