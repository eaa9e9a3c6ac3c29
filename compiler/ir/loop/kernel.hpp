// The loop IR: statements over expressions, and the kernels made of them.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>
#include "compiler/ir/expr/expr.hpp"
#include "compiler/support/source.hpp"

namespace ingot {

struct Stmt;
using Block = std::vector<Stmt>;

struct Stmt {
  enum class Kind : uint8_t {
    let,       ///< Declares the variable `target` as `value`, until its block ends or declares it anew.
    assign,    ///< Sets the variable `target` to `value`.
    store,     ///< Writes `value` to where the load `target` reads, under the same mask.
    prefetch,  ///< Hints that the load `target` comes soon. It may be out of bounds.
    barrier,   ///< Waits for all threads of the task, and for what they have written to shared memory.
    await,     ///< Waits for the thread's `async` blocks, but for the last `value` of them, a constant.
    follow,    ///< Waits for the kernel before this one, so only constants are read above it. See below.
    loop,      ///< Runs `body` for each value of the counter `target`.
    repeat,    ///< Runs `body` while `value` holds.
    branch,    ///< Runs `body` if `value` holds, and `otherwise` if not.
    async,     ///< Runs `body`, whose plain copies from inputs to shared memory may land until an `await`.
  };

  Kind kind = Kind::let;
  Expr target;
  Expr value;
  Block body;
  Block otherwise;
  Position position;  ///< in the kernel's source, if it has one
};

enum class Scope : uint8_t {
  input,    ///< An argument that the kernel only reads.
  output,   ///< An argument that it writes, and may read.
  scratch,  ///< The thread's own memory, which lasts from one task of a call to the next.
  header,   ///< The start of the scratch memory, zero when a call begins. A kernel has at most one.
  local,    ///< On the stack or in registers. Its extent is a small constant.
  shared,   ///< Common to the threads of a task on a GPU. Its extent is a constant.
};

struct Buffer {
  std::string name;
  DType dtype = DType::float32;
  Expr extent;  ///< in elements
  Scope scope = Scope::local;
  Position position;

  Expr operator[](Expr offset) const { return load(name, dtype, offset); }
  [[nodiscard]] bool is_argument() const { return scope == Scope::input || scope == Scope::output; }
};

/// A function of buffers and sizes, cut into tasks that may run in any order and on any thread.
/// No two of its buffers overlap. On a GPU a task is a block of threads, and each of them runs the body.
/// There it may start while the kernel before it still runs, as far as the `follow` among its outermost
/// statements, if it has one.
struct Kernel {
  std::string name;
  std::vector<Buffer> buffers;  ///< the arguments among them are passed in this order
  Exprs sizes;                  ///< the size variables that it is passed
  Expr task;                    ///< a counter
  Block body;                   ///< what one task does
  Expr thread;                  ///< on a GPU, a counter with a constant extent

  std::shared_ptr<const Source> source;  ///< if a user wrote it
  Position position;                     ///< of its parallel loop

  /// Reports a fault of the kernel's: as an Error that points into its source, or as a Bug if it is the
  /// compiler's own.
  [[noreturn]] void reject(Position where, std::string_view fault) const;

  [[nodiscard]] Expr task_count() const { return task[0]; }
  [[nodiscard]] bool is_on_gpu() const { return thread.defined(); }
  [[nodiscard]] int64_t thread_count() const { return is_on_gpu() ? thread[0]->payload.integer : 1; }
};

/// Where each buffer starts in the scratch memory, in bytes, and after those the total.
Exprs scratch_offsets(const Kernel& kernel);
/// The shared memory that a task takes.
int64_t shared_bytes(const Kernel& kernel);

/// `block` with `rewrite` applied to each of its expressions, less the statements that this leaves dead.
Block rewritten(const Block& block, const std::function<Expr(Expr)>& rewrite);
Kernel rewritten(Kernel kernel, const std::function<Expr(Expr)>& rewrite);

/// Calls `visit` on each statement, outer ones first.
void for_each_statement(const Block& block, const std::function<void(const Stmt&)>& visit);

/// A key that is equal for two kernels of one process exactly when all but their names are.
std::string identity_key(const Kernel& kernel);

/// Rejects the kernel unless each name and buffer is declared before it is used, types and lanes agree, no
/// input is written, no loop can change its own extent, and no graph-level expression is left. Takes time in
/// proportion to the kernel's text.
void verify(const Kernel& kernel);

}  // namespace ingot
