// Noticing that this process is the child of a fork.
#pragma once

#include <cstdint>

namespace ingot::runtime {

/// Never 0, and greater in a child than any that its parent has seen. Cheaper than the process's id.
uint32_t process_generation();

}  // namespace ingot::runtime
