// Writes loop IR in the order in which it runs:
//
//   code.loop("i", n, [&](Expr i) { code.store(y[i], x[i] * 2); });
#pragma once

#include <functional>
#include <string_view>

#include "compiler/ir/expr/shape.hpp"
#include "compiler/ir/loop/kernel.hpp"

namespace ingot {

/// How reductions in expressions become loops.
enum class Sums : uint8_t {
  wide,   ///< The reference: term by term, and those of float32 in float64.
  plain,  ///< Term by term, in their own type.
  fast,   ///< Unrolled, with fused multiply-adds, and in blocks if they are long.
};

class Code {
 public:
  using Body = std::function<void()>;
  using LoopBody = std::function<void(Expr)>;

  explicit Code(Sums sums = Sums::wide) : sums_(sums) {}

  /// `hint` made unique. Kernels that are built alike get the same names.
  std::string fresh_name(std::string_view hint);
  Buffer buffer(std::string_view hint, DType dtype, Expr extent, Scope scope);

  /// Evaluates `value` now, into a variable that `assign` can change.
  Expr let(std::string_view hint, Expr value);
  /// Evaluates an index now, and promises the simplifier that 0 <= `value` < `extent`.
  Expr let_index(std::string_view hint, Expr value, Expr extent);
  void assign(Expr variable, Expr value);
  /// `place` is a load, such as `buffer[i]`.
  void store(Expr place, Expr value);
  void prefetch(Expr place);
  void barrier();
  void async(const Body& body);
  void await(int64_t still_pending);
  void follow();
  /// Ends the call with an error unless `condition` holds. The task itself runs on.
  void require(Expr condition, std::string message);

  void loop(std::string_view hint, Expr extent, const LoopBody& body);
  /// A loop for each extent, the first outermost.
  void loops(std::string_view hint, const Shape& extents, const std::function<void(const Exprs&)>& body);
  /// A loop whose iterations are independent, run `lanes` at a time where its body allows.
  void vector_loop(std::string_view hint, Expr extent, int lanes, const LoopBody& body);
  /// `condition` is evaluated again before each round.
  void repeat(Expr condition, const Body& body);
  void branch(Expr condition, const Body& body, const Body& otherwise = {});

  /// The counter of the kernel's tasks, if it has several. Each side of a branch on sizes may call this.
  Expr tasks(Expr count);
  /// The counter of each task's threads. A call to this makes it a kernel for a GPU.
  Expr threads(int64_t count);
  /// Runs `body` unless this thread's last pass through here, in the same call, had the same `key` (>= 0).
  void unless_staged(Expr key, const Body& body);

  /// Promotes an input to an output.
  void mark_written(const std::string& buffer);
  Kernel finish(std::string name);

 private:
  Block collect(const Body& body);
  Stmt make_loop(std::string_view hint, Expr extent, const LoopBody& body);
  /// `expr` with each reduction in it replaced by a variable, computed by statements emitted now.
  Expr without_reductions(Expr expr);
  Expr emit_reduction(Expr reduction);

  Sums sums_;
  int names_ = 0;
  int stage_keys_ = 0;
  Buffer header_;
  Kernel kernel_;
};

}  // namespace ingot
