#pragma once

#include "tests/cuda/driver/driver.hpp"

namespace driver {

// Device memory, or page-locked host memory.
struct Allocation : Object {
  Address address;
  bool is_host;
  std::vector<std::byte> bytes;
  Clock uses;
  Clock writes;
};

// The live allocation that holds all of these bytes, or null.
Allocation* allocation_at(Address address, size_t bytes);

}  // namespace driver
