// The faults that dry runs of a kernel show, at one value of its sizes.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "compiler/ir/loop/kernel.hpp"

namespace ingot {

using Sizes = std::unordered_map<Expr, int64_t>;

/// The value of a formula of sizes, if those are all given and it does not overflow.
std::optional<int64_t> value_at(const Sizes& sizes, Expr formula);

struct Witness {
  enum class Kind : uint8_t { overrun, broken_promise, task_race, thread_race, lone_barrier };

  Kind kind = Kind::overrun;
  const Stmt* stmt = nullptr;
  Expr access;  ///< none for a barrier or a promise
  std::string message;

  /// Whether both blame the same words of the source, which may have become several statements.
  [[nodiscard]] bool is_like(const Witness& other) const;
};

/// How many of the first, and as many of the last, to run.
struct Coverage {
  int64_t tasks = 1;
  int64_t threads = 1;
  int64_t rounds = 1;  ///< of each loop
  int64_t steps = 0;   ///< for each thread
};

/// Adds to `faults` those that are not like one of them. With an unknown number of tasks, runs the first.
void find_faults(const Kernel& kernel, const Sizes& sizes, Coverage coverage, std::vector<Witness>& faults);

}  // namespace ingot
