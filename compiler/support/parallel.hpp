#pragma once

#include <cstddef>
#include <functional>

namespace ingot {

/// Calls `work` for 0 to count - 1, on the cores that the process may use. Throws what the lowest failed call
/// threw.
void parallel_for(size_t count, const std::function<void(size_t)>& work);

}  // namespace ingot
