// Runs one thread of one task without any data, to see which accesses it is certain to make.
#pragma once

#include "compiler/ir/loop/interpreter.hpp"

namespace ingot {

/// One lane of an access, or the value of a promise.
struct Visit {
  const Stmt* stmt = nullptr;
  Expr place;  ///< a load, or the counter that `stmt` declares
  int64_t offset = 0;
  size_t phase = 0;  ///< how many stops came before it

  [[nodiscard]] bool writes() const { return stmt->kind == Stmt::Kind::store && place == stmt->target; }
};

/// A barrier, or with no statement the thread's end. An uncertain one stands for skipped code that has some.
struct Stop {
  const Stmt* stmt = nullptr;
  bool is_certain = true;

  friend bool operator==(const Stop&, const Stop&) = default;
};

struct Trace {
  std::vector<Visit> visits;
  std::vector<Visit> broken_promises;
  std::vector<Stop> stops;
};

class DryRun : Interpreter {
 public:
  /// Sizes that are not in `sizes` are unknown.
  DryRun(const Kernel& kernel, const std::unordered_map<Expr, int64_t>& sizes);

  /// Takes the first and last `rounds` of each loop, and gives up after about `steps` operations.
  Trace run(int64_t task, int64_t thread, int64_t rounds, int64_t steps);

 private:
  void observe(const Stmt& stmt) override;
  void observe_skipped(const Stmt& stmt) override;

  const Kernel& kernel_;
  std::unordered_map<const Stmt*, Exprs> accesses_;
  Trace trace_;
};

}  // namespace ingot
