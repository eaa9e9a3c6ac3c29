// Turns the status of a kernel into the failure of its run.
#pragma once

#include <span>

#include "runtime/os/failure.hpp"
#include "runtime/plan/plan.hpp"

namespace ingot::runtime {

/// What a guard that fails leaves in its call's last buffer.
struct GuardFault {
  int64_t index;
  int64_t extent;
};

/// Throws the call's error number `error`, from 0. `fetch(bytes, buffer, offset)` reads the call's device.
[[noreturn]] void fail_with_error(const Call& call, size_t error, const auto& fetch) {
  const size_t first_guard = call.errors.size() - call.guards;
  if (error < first_guard) fail(INGOT_RUN_FAILED, call.errors[error]);
  GuardFault fault{};
  fetch(std::as_writable_bytes(std::span(&fault, 1)), call.buffers.back(),
        (error - first_guard) * sizeof fault);
  fail(INGOT_RUN_FAILED, call.errors[error], ": index ", fault.index, ", extent ", fault.extent);
}

}  // namespace ingot::runtime
