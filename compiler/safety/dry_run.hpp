// Runs one thread of one task without any data, to see which accesses it is certain to make.
#pragma once

#include <optional>
#include <unordered_map>

#include "compiler/ir/loop/kernel.hpp"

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

/// Loaded values and floats are unknown. Code that depends on them is skipped, and so is the middle of a long
/// loop; what that code assigns is unknown from then on.
class DryRun {
 public:
  /// Sizes that are not in `sizes` are unknown.
  DryRun(const Kernel& kernel, const std::unordered_map<Expr, int64_t>& sizes);

  /// Takes the first and last `rounds` of each loop, and gives up after about `steps` operations.
  Trace run(int64_t task, int64_t thread, int64_t rounds, int64_t steps);

 private:
  using Known = std::optional<int64_t>;
  /// A vector, or one scalar that stands for all lanes.
  struct Lanes {
    std::vector<Known> values{Known()};
    uint64_t moment = 0;  ///< at which it was computed

    Known operator[](size_t lane) const { return values[values.size() == 1 ? 0 : lane]; }
  };

  void run(const Block& block);
  void run(const Stmt& stmt);
  void run_loop(const Stmt& loop);
  void run_while(const Stmt& repeat);
  void skip(const Stmt& stmt);
  void visit_accesses(const Stmt& stmt);
  const Lanes& evaluate(Expr expr);
  void compute(Expr expr, std::vector<Known>& out);

  const Kernel& kernel_;
  std::unordered_map<Expr, Lanes> lanes_;
  std::unordered_map<const Stmt*, Exprs> accesses_;
  uint64_t moment_ = 0;
  int64_t rounds_ = 0;
  int64_t steps_left_ = 0;
  Trace trace_;
};

}  // namespace ingot
