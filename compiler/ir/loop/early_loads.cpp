//   if i < n { y[i] = x[i] }             let a = x[i if i < n]
//   if j < n { y[j] = x[j] }      ->     let b = x[j if j < n]
//                                        if i < n { y[i] = a }
//                                        if j < n { y[j] = b }
#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ir/loop/blocks.hpp"
#include "compiler/ir/loop/transforms.hpp"

namespace ingot {
namespace {

constexpr int64_t most_bytes_in_flight = 192;  // of registers, for each thread

/// The loads of one block that is no branch, and of the branches in it.
class Hoister {
 public:
  Hoister(const Kernel& kernel, int& names, const Block& block)
      : kernel_(kernel), names_(names), block_(block), assigned_(assigned_in(block)) {}

  Block run() {
    for (const Stmt& stmt : block_) {
      if (bytes_ >= most_bytes_in_flight) flush();
      const bool is_idle = late_.empty();
      late_.push_back(without_loads(stmt, true));
      // Nothing moves above the first load, where a kernel may have to wait for the one before it.
      if (is_idle && early_.empty() && !reads_inputs(stmt)) flush();
    }
    flush();
    return std::move(done_);
  }

 private:
  void flush() {
    append(done_, std::exchange(early_, {}));
    append(done_, std::exchange(late_, {}));
    meanings_.clear();
    loaded_.clear();
    bytes_ = 0;
  }

  [[nodiscard]] bool is_input(Expr load) const {
    return std::ranges::find(kernel_.buffers, load->name, &Buffer::name)->scope == Scope::input;
  }

  [[nodiscard]] bool reads_inputs(const Stmt& outer) const {
    bool found = false;
    for_each_statement({outer}, [&](const Stmt& stmt) {
      if (stmt.value.defined())
        for_each(Op::load, stmt.value, [&](Expr load) { found = found || is_input(load); });
    });
    return found;
  }

  /// `expr` in terms of what is known where the early loads stand, if it can be had there.
  std::optional<Expr> at_top(Expr expr) {
    bool is_known = true;
    const Expr result = Rewriter([&](Expr part, Rewriter&) -> std::optional<Expr> {
      if (const auto meaning = meanings_.find(part); meaning != meanings_.end()) {
        is_known = is_known && meaning->second.has_value();
        return meaning->second.value_or(part);
      }
      if (is_named(part->op)) {
        is_known = is_known && !assigned_.contains(part);
        return part;
      }
      is_known = is_known && !part.is(Op::load) && !part.is(Op::check) && !needs_cuda(part->op);
      return is_known ? std::nullopt : std::optional(part);
    })(expr);
    return is_known ? std::optional(result) : std::nullopt;
  }

  Expr hoisted(Expr load, Expr is_reached) {
    const std::optional<Expr> offset = at_top(load[0]);
    const std::optional<Expr> mask = at_top(load[1]);
    if (!is_input(load) || !offset || !mask) return load;
    const Expr moved = rebuild(load, {*offset, is_reached && *mask});
    if (moved->lanes != load->lanes || !moved.is(Op::load)) return load;
    if (!loaded_.contains(moved)) {
      if (bytes_ >= most_bytes_in_flight) return load;
      bytes_ += std::max<int64_t>(moved->lanes * size_of(moved.dtype()), 4);
      const Expr name = variable(fmt::format("early.{}", names_++), moved.dtype(), moved->lanes);
      early_.push_back({Stmt::Kind::let, name, moved});
      loaded_.emplace(moved, name);
    }
    return loaded_.at(moved);
  }

  Stmt without_loads(Stmt stmt, Expr is_reached) {
    if (stmt.kind == Stmt::Kind::loop || stmt.kind == Stmt::Kind::repeat) {
      stmt.body = Hoister(kernel_, names_, stmt.body).run();
    } else if (stmt.kind == Stmt::Kind::branch) {
      const std::optional<Expr> condition = at_top(stmt.value);
      for (const auto& [side, is_taken] : {std::pair(&stmt.body, true), std::pair(&stmt.otherwise, false)}) {
        if (!condition) {
          *side = Hoister(kernel_, names_, *side).run();
          continue;
        }
        for (Stmt& inner : *side)
          inner = without_loads(std::move(inner), is_reached && (is_taken ? *condition : !*condition));
      }
    } else if (stmt.value.defined()) {
      stmt.value = Rewriter([&](Expr part, Rewriter&) -> std::optional<Expr> {
        if (part.is(Op::load)) return hoisted(part, is_reached);
        return part->contains(Op::load) && !part.is(Op::counter) ? std::nullopt : std::optional(part);
      })(stmt.value);
      if (stmt.kind == Stmt::Kind::let) {
        const bool is_steady = !assigned_.contains(stmt.target) && !is_float(stmt.target.dtype());
        meanings_[stmt.target] = is_steady ? at_top(stmt.value) : std::nullopt;
      }
    }
    return stmt;
  }

  const Kernel& kernel_;
  int& names_;
  const Block& block_;
  std::unordered_set<Expr> assigned_;

  Block done_;
  Block early_;
  Block late_;
  int64_t bytes_ = 0;                                       ///< of `early_`
  std::unordered_map<Expr, Expr> loaded_;                   ///< the variable of each of its loads
  std::unordered_map<Expr, std::optional<Expr>> meanings_;  ///< of the names that `late_` declares
};

}  // namespace

Kernel with_loads_early(Kernel kernel) {
  int names = 0;
  kernel.body = Hoister(kernel, names, kernel.body).run();
  return kernel;
}

}  // namespace ingot
