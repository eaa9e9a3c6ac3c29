// What the steps of a plan read and write.
#pragma once

#include <cstdint>
#include <vector>

namespace ingot::runtime {

struct Frame {
  std::vector<int64_t> registers;  // by Size
  std::vector<void*> addresses;    // by BufferIndex
};

}  // namespace ingot::runtime
