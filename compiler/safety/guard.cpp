// y[k] = x[i] becomes
//
//   let at = i
//   let fails = at < 0 | n <= at
//   if fails { record the fault }
//   y[k] = x[at if not(fails)]
//
// The simplifier knows nothing about a variable, so no belief of its own can fold the test away. And the
// access goes where the test looked, even if another thread has changed what its offset was read from.
#include "compiler/safety/guard.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <unordered_map>
#include <utility>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ir/loop/blocks.hpp"
#include "compiler/safety/bounds.hpp"

namespace ingot {
namespace {

constexpr const char* record_name = "guard.faults";
constexpr int64_t words_per_guard = 2;

class Guarder {
 public:
  Guarder(const Kernel& kernel, int64_t first_status)
      : kernel_(kernel), proof_(kernel), first_status_(first_status) {
    for (const Buffer& buffer : kernel.buffers) extents_[buffer.name] = buffer.extent;
  }

  GuardedKernel run() {
    GuardedKernel result{kernel_};
    out_.push_back({Stmt::Kind::let, has_failed_, false});
    for (const Stmt& stmt : kernel_.body) add(stmt);
    if (guards_.empty()) return result;
    result.kernel.body = std::move(out_);
    result.kernel.buffers.push_back(fault_record(std::ssize(guards_)));
    result.guards = std::move(guards_);
    return result;
  }

 private:
  /// A place, in variables that hold its offset and mask, and whether any lane of it is out of bounds.
  struct Tested {
    Expr offset;
    Expr mask;
    Expr fails;
  };

  Block guarded(const Block& block) {
    const auto outer_counters = counters_;
    Block outer = std::exchange(out_, {});
    for (const Stmt& stmt : block) add(stmt);
    counters_ = outer_counters;
    return std::exchange(out_, std::move(outer));
  }

  void add(const Stmt& old) {
    stmt_ = &old;
    any_fails_ = false;
    Rewriter guard([this](Expr expr, Rewriter& self) { return guarding_loads(expr, self); });
    if (old.kind == Stmt::Kind::repeat) return add_repeat(old, guard);
    Stmt stmt{.kind = old.kind, .target = old.target, .position = old.position};
    if (old.value.defined()) stmt.value = guard(old.value);
    if (old.kind == Stmt::Kind::store) return add_store(std::move(stmt), guard);
    if (old.kind == Stmt::Kind::prefetch) {
      stmt.target = rebuild(old.target, guard(old.target->operands));
    } else if (old.kind == Stmt::Kind::let && old.target.is(Op::counter) && !proof_.keeps_promise(old)) {
      return add_doubtful_promise(stmt.value, guard(old.target[0]));
    } else if (old.target.defined() && old.target.is(Op::counter)) {
      stmt.target = counter(old.target->name, guard(old.target[0]));
      counters_.erase(old.target);
      if (stmt.target != old.target) counters_[old.target] = stmt.target;
    }
    if (!old.body.empty()) stmt.body = guarded(old.body);
    if (!old.otherwise.empty()) stmt.otherwise = guarded(old.otherwise);
    out_.push_back(std::move(stmt));
  }

  std::optional<Expr> guarding_loads(Expr expr, Rewriter& guard) {
    if (expr.is(Op::counter)) return counters_.contains(expr) ? counters_.at(expr) : expr;
    if (!expr->contains(Op::load) && (counters_.empty() || !expr->contains(Op::counter))) return expr;
    if (!expr.is(Op::load) || proof_.is_in_bounds(*stmt_, expr)) return std::nullopt;
    const auto [offset, mask, fails] = tested(expr, Guard::Kind::read, guard);
    return rebuild(expr, {offset, mask && !fails});
  }

  void add_store(Stmt store, Rewriter& guard) {
    if (proof_.is_in_bounds(*stmt_, store.target)) {
      store.target = rebuild(store.target, guard(store.target->operands));
      return out_.push_back(std::move(store));
    }
    store.value = held("value", store.value);  // a shuffle in it needs every thread
    const auto [offset, mask, fails] = tested(store.target, Guard::Kind::write, guard);
    store.target = rebuild(store.target, {offset, mask});
    out_.push_back({Stmt::Kind::branch, {}, !fails, {std::move(store)}});
  }

  /// The index becomes a plain variable: code generation would trust a counter's bounds.
  void add_doubtful_promise(Expr value, Expr extent) {
    const Expr index = counters_[stmt_->target] = variable(stmt_->target->name, DType::index);
    extent = held("extent", extent);
    out_.push_back({Stmt::Kind::let, index, value});
    fail_if(index < 0 || index >= extent, Guard::Kind::promise, index->name, {index, extent});
  }

  /// The zeros that failed reads give could keep a loop going for ever, so a fault ends it. But all threads
  /// must leave a loop with barriers together, and only the faults of its condition are common to them.
  void add_repeat(const Stmt& old, Rewriter& guard) {
    const Expr goes_on = variable(fresh_name("goes_on"), DType::boolean);
    Block outer = std::exchange(out_, {});
    const Expr condition = guard(old.value);
    out_.push_back(
        {Stmt::Kind::assign, goes_on, condition && !(has_barrier(old.body) ? any_fails_ : has_failed_)});
    Block body = guarded(old.body);
    out_.push_back({Stmt::Kind::branch, {}, goes_on, std::move(body), {}, old.position});
    Block round = std::exchange(out_, std::move(outer));
    out_.push_back({Stmt::Kind::let, goes_on, true});
    out_.push_back({Stmt::Kind::repeat, {}, goes_on, std::move(round), {}, old.position});
  }

  Tested tested(Expr place, Guard::Kind kind, Rewriter& guard) {
    const Expr extent = extents_.at(place->name);
    const Expr mask = held("mask", guard(place[1]));
    Expr at = guard(place[0]);
    if (at.is(Op::ramp)) {
      const Expr base = held("at", at[0]);
      at = ramp(base, held("stride", at[1]), at->lanes);
    } else {
      at = held("at", at);
    }
    if (at.is(Op::ramp) && at[1] == 1 && mask->lanes == 1) {
      const Expr first = at[0];
      const Expr is_outside = mask && (first < 0 || first > extent - at->lanes);
      const Expr culprit = select(first < 0, first, max(first, extent));
      return {at, mask, fail_if(is_outside, kind, place->name, {culprit, extent})};
    }
    const Expr is_outside = mask && (at < 0 || at >= extent);
    const Expr culprit = at->lanes == 1 ? at : reduce_lanes(Op::min, select(is_outside, at, INT64_MAX));
    return {at, mask, fail_if(reduce_lanes(Op::max, is_outside), kind, place->name, {culprit, extent})};
  }

  /// Only a task's first fault is reported, since the others may follow from it. Gives the condition's value.
  Expr fail_if(Expr condition, Guard::Kind kind, const std::string& name, Fault fault) {
    const Position position = stmt_->position;
    const auto [number, is_new] =
        numbers_.try_emplace({kind, name, position.line, position.column}, std::ssize(guards_));
    if (is_new) guards_.push_back({kind, name, position});
    const Expr fails = held("fails", condition);
    Block report = reporting(fault, number->second, first_status_);
    report.push_back({Stmt::Kind::assign, has_failed_, true});
    out_.push_back({Stmt::Kind::branch, {}, fails && !has_failed_, std::move(report)});
    any_fails_ = any_fails_ || fails;
    return fails;
  }

  Expr held(std::string_view hint, Expr value) {
    if (value.is(Op::constant)) return value;
    out_.push_back({Stmt::Kind::let, variable(fresh_name(hint), value.dtype(), value->lanes), value});
    return out_.back().target;
  }

  std::string fresh_name(std::string_view hint) { return fmt::format("guard.{}.{}", hint, names_++); }

  const Kernel& kernel_;
  const BoundsProof proof_;
  const int64_t first_status_;
  const Expr has_failed_ = variable("guard.failed", DType::boolean);
  std::unordered_map<std::string, Expr> extents_;
  std::unordered_map<Expr, Expr> counters_;  ///< what has taken the place of each that had to change
  std::vector<Guard> guards_;
  std::map<std::tuple<Guard::Kind, std::string, int, int>, int64_t> numbers_;
  int names_ = 0;
  Block out_;
  const Stmt* stmt_ = nullptr;  ///< the one being guarded
  Expr any_fails_;              ///< of its tests
};

}  // namespace

GuardedKernel guarded(const Kernel& kernel, int64_t first_status) {
  return Guarder(kernel, first_status).run();
}

Buffer fault_record(int64_t guards) {
  return {record_name, DType::index, guards * words_per_guard, Scope::output};
}

int64_t guard_count(const Kernel& kernel) {
  const auto record = std::ranges::find(kernel.buffers, record_name, &Buffer::name);
  return record == kernel.buffers.end() ? 0 : record->extent->payload.integer / words_per_guard;
}

Block reporting(Fault fault, int64_t guard, int64_t first_status) {
  const Buffer record = fault_record(guard + 1);
  ExprNode failure = *check(false, true, "out of bounds");
  failure.payload = {first_status + guard};
  return {{Stmt::Kind::store, record[guard * words_per_guard], fault.index},
          {Stmt::Kind::store, record[guard * words_per_guard + 1], fault.extent},
          {Stmt::Kind::let, variable("guard.status", DType::boolean), intern(std::move(failure))}};
}

}  // namespace ingot
