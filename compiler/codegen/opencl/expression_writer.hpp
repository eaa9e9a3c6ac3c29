// Expressions as OpenCL C. A vector is a scalar for each lane, except on its way to or from memory.
#pragma once

#include <unordered_map>
#include <utility>
#include <vector>

#include "compiler/codegen/opencl/syntax.hpp"
#include "compiler/ir/loop/kernel.hpp"

namespace ingot::opencl {

using Lanes = std::vector<Term>;

/// "__global const ", "__local " and so on
std::string_view qualifiers_of(Scope scope);

class ExpressionWriter {
 protected:
  /// The C variable that points to a buffer.
  struct Pointer {
    std::string name;
    Scope scope = Scope::local;
  };

  /// Forgets what has been evaluated, since the last statement may have changed it.
  void begin_statement(const Stmt& stmt);

  /// Writes the loads, checks and shared parts of `expr`, and gives the rest. A scalar is repeated.
  Lanes evaluate(Expr expr, int lanes);
  Term evaluate(Expr scalar) { return evaluate(scalar, 1)[0]; }
  void store(Expr place, Expr value);

  Listing listing_;
  std::unordered_map<std::string, Pointer> pointers_;
  /// The C variables of each size, counter and variable in scope, the innermost last.
  std::vector<std::pair<Expr, Lanes>> bindings_;

 private:
  void count_uses(Expr expr, int uses);
  Lanes compute(Expr expr);
  Lanes ramp(Expr expr);
  Term reduce_lanes(Expr expr);
  Lanes pick(Expr expr);
  Lanes regroup(Expr expr);
  Lanes load(Expr place);
  [[nodiscard]] bool is_one_access(Expr place) const;
  /// The lvalue of an aligned vector.
  std::string vector_at(Expr place);

  std::unordered_map<Expr, int> uses_;
  std::unordered_map<Expr, Lanes> evaluated_;
};

}  // namespace ingot::opencl
