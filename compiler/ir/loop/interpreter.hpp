// Runs the loop IR: on tensors, to fold constants, or on no data at all, to see what a kernel is sure to do.
// The cost of interpreting is paid once a vector, so a kernel on wide vectors runs at a useful speed.
#pragma once

#include <unordered_map>

#include "compiler/ir/loop/kernel.hpp"
#include "compiler/support/tensor.hpp"

namespace ingot {

/// Runs every task of a kernel that has no size variables. Returns false if one of its checks fails.
bool interpret(const Kernel& kernel, const std::vector<Tensor>& arguments);

/// A vector, or one scalar that stands for all lanes.
struct Lanes {
  std::vector<Scalar> values;
  std::vector<bool> unknown;  ///< for each of the values, or empty if all are known
  uint64_t moment = 0;        ///< at which it was computed

  Scalar operator[](size_t lane) const { return values[values.size() == 1 ? 0 : lane]; }
  [[nodiscard]] std::optional<int64_t> integer(size_t lane) const {
    if (!unknown.empty() && unknown[values.size() == 1 ? 0 : lane]) return std::nullopt;
    return (*this)[lane].integer;
  }
};

class Interpreter {
 public:
  Interpreter(const Kernel& kernel, const std::vector<Tensor>& arguments);
  /// With no data. Loaded values, floats and names that are not set are unknown. Code that depends on them is
  /// skipped, and what it assigns is unknown from then on.
  Interpreter() = default;
  virtual ~Interpreter() = default;

  void set(Expr name, int64_t value);
  void run(const Block& block);
  void run(const Stmt& stmt);
  [[nodiscard]] bool checks_hold() const { return checks_hold_; }

 protected:
  /// Called before a statement runs, and before each test of a `repeat`.
  virtual void observe(const Stmt& /*stmt*/) {}
  /// Called in place of a loop or a branch, or of some rounds of a loop.
  virtual void observe_skipped(const Stmt& /*stmt*/) {}
  /// Valid until the next statement.
  const Lanes& evaluate(Expr expr);

  int64_t rounds_ = INT64_MAX;      ///< a loop runs this many of its first rounds and of its last
  int64_t steps_left_ = INT64_MAX;  ///< operations, until it gives up

 private:
  void run_loop(const Stmt& loop);
  void run_while(const Stmt& repeat);
  void skip(const Stmt& stmt);
  void forget(Expr name) { lanes_[name].values.clear(); }
  void store(Expr place, Expr stored);
  void compute(Expr expr, std::vector<Scalar>& out);
  void mark_unknown(Expr expr, Lanes& result);

  bool has_data_ = false;
  bool checks_hold_ = true;
  std::unordered_map<std::string, Tensor> memory_;
  std::unordered_map<Expr, Lanes> lanes_;
  uint64_t moment_ = 0;
};

}  // namespace ingot
