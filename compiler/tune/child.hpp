// Work that may crash or hang, done in a process of its own.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace ingot::tune {

struct ChildResult {
  enum class End : uint8_t { done, crashed, stopped };

  End end = End::done;
  std::string text;  ///< what the work gave, or how it crashed
};

/// Forks, so this process must have no other threads. `keep_waiting` is asked about twenty times a second.
ChildResult run_in_child(const std::function<std::string()>& work, const std::function<bool()>& keep_waiting);

}  // namespace ingot::tune
