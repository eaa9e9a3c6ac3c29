#include "runtime/devices/cuda/driver.hpp"

#include <optional>

#include "runtime/os/failure.hpp"

namespace ingot::runtime::cuda {

void refuse(const char* function, DriverStatus status) {
  const char* name = nullptr;
  const char* meaning = nullptr;
  const bool is_known =
      driver().error_name.attempt(status, &name) == 0 && driver().error_string.attempt(status, &meaning) == 0;
  const std::string message = is_known ? concat(function, " failed with ", name, " (", meaning, ")")
                                       : concat(function, " failed with CUDA error ", status);
  if (status == error_out_of_memory) fail(INGOT_OUT_OF_MEMORY, "out of device memory: ", message);
  fail(INGOT_DEVICE_ERROR, message,
       status == error_invalid_handle ? "; a stream must belong to the model's context" : "");
}

const Driver& driver() {
  static const Driver opened;
  return opened;
}

const NewDriver* new_driver() {
  static const std::optional<NewDriver> opened = [] {
    int version = 0;
    driver().version(&version);
    return version >= NewDriver::least_version ? std::optional(NewDriver{driver().library}) : std::nullopt;
  }();
  return opened ? &*opened : nullptr;
}

ContextScope::ContextScope(Handle context) {
  Handle current = nullptr;
  driver().current_context(&current);
  if (current == context) return;
  driver().push_context(context);
  has_pushed_ = true;
}

ContextScope::~ContextScope() {
  Handle popped = nullptr;
  if (has_pushed_) driver().pop_context.attempt(&popped);
}

}  // namespace ingot::runtime::cuda
