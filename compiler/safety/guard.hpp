// Run-time tests of what could not be proved (docs/reference/safety.md).
#pragma once

#include <string>
#include <vector>
#include "compiler/ir/loop/kernel.hpp"

namespace ingot {

/// One way in which a guarded kernel can fail.
struct Guard {
  enum class Kind : uint8_t { read, write, promise };

  Kind kind = Kind::read;
  std::string name;  ///< of the buffer, or of the index in `let name in extent`
  Position position;
};

struct GuardedKernel {
  Kernel kernel;
  std::vector<Guard> guards;
};

/// `kernel` with a test before each access that is not proved in bounds, and each promise that is not proved
/// kept. An access that fails its test touches no memory. The task runs on, since other threads may wait for
/// it at a barrier, and the call ends with `first_status` plus the number of the guard. If there are any
/// guards, the kernel gets their `fault_record` as its last buffer.
GuardedKernel guarded(const Kernel& kernel, int64_t first_status);

/// A status is too small for an index. So a guard that fails leaves the index and the extent in this
/// argument.
Buffer fault_record(int64_t guards);
/// How many guards the kernel's fault record serves; 0 if it has none.
int64_t guard_count(const Kernel& kernel);

struct Fault {
  Expr index;
  Expr extent;
};
/// Statements that record the fault of one guard and fail the call.
Block reporting(Fault fault, int64_t guard, int64_t first_status);

/// `kernel`, with each task first filling its local, shared and scratch buffers with NaN, or with -1 if they
/// hold integers. So a read of what was never written shows in the results.
Kernel with_poisoned_buffers(Kernel kernel);

}  // namespace ingot
