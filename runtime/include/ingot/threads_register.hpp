// How a plan learns the number of threads. Shared by the compiler and the runtime; not part of the public
// API.
#pragma once

#include <string_view>

namespace ingot::runtime {

/// A plan may have a register of this name, which holds the Context's threads before any step runs. A runtime
/// that does not know it leaves it 0, and the plan then cuts its tasks as for one thread.
inline constexpr std::string_view threads_register = "size.threads";

}  // namespace ingot::runtime
