#include "compiler/ir/loop/kernel.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "compiler/ir/expr/print.hpp"
#include "compiler/ir/expr/shape.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

bool is_scalar(Expr expr, DType dtype) { return expr.dtype() == dtype && expr->lanes == 1; }

bool operand_types_agree(Expr expr) {
  const auto are_all = [&](size_t first, DType dtype) {
    return std::ranges::all_of(std::span(expr->operands).subspan(first),
                               [&](Expr operand) { return operand.dtype() == dtype; });
  };
  switch (expr->op) {
    case Op::cast:
    case Op::pick:
    case Op::regroup:
    case Op::dot:
    case Op::shuffle:
    case Op::mma: return true;
    case Op::bitcast: return size_of(expr.dtype()) == size_of(expr[0].dtype());
    case Op::select:
    case Op::check: return expr[0].dtype() == DType::boolean && are_all(1, expr.dtype());
    case Op::load: return expr[0].dtype() == DType::index && are_all(1, DType::boolean);
    default: return are_all(0, is_comparison(expr->op) ? expr[0].dtype() : expr.dtype());
  }
}

bool operand_lanes_agree(Expr expr) {
  if (expr.is(Op::reduce_lanes)) return expr->lanes == 1;
  if (crosses_lanes(expr->op)) return true;  // their constructors see to it
  const bool takes_scalars = expr.is(Op::ramp) || expr.is(Op::splat);
  return std::ranges::all_of(expr->operands, [&](Expr operand) {
    return operand->lanes == 1 || (!takes_scalars && operand->lanes == expr->lanes);
  });
}

class Verifier {
 public:
  explicit Verifier(const Kernel& kernel) : kernel_(kernel) {}

  void run() {
    for (const Expr size : kernel_.sizes) {
      expect(size.is(Op::size), size, "is passed as a size");
      sizes_.insert(size);
    }
    for (const Buffer& buffer : kernel_.buffers) check_buffer(buffer);
    position_ = kernel_.position;
    expect(is_size_formula(kernel_.task_count()), kernel_.task, "must count a formula of sizes");
    if (kernel_.is_on_gpu()) {
      expect(kernel_.thread[0].as_integer() > 0, kernel_.thread, "must count a constant number of threads");
      declare(kernel_.thread);
    }
    check_statement({Stmt::Kind::loop, kernel_.task, {}, kernel_.body, {}, kernel_.position});
  }

 private:
  void expect(bool holds, Expr culprit, std::string_view fault) const {
    if (!holds) kernel_.reject(position_, fmt::format("{} {}", to_text(culprit), fault));
  }

  void declare(Expr name) {
    visible_[name->name].push_back(name);
    declared_.push_back(name);
  }

  void check_buffer(const Buffer& buffer) {
    position_ = buffer.position;
    const Expr whole = buffer[buffer.extent];
    expect(buffers_.emplace(buffer.name, &buffer).second, whole, "is declared twice");
    expect(is_size_formula(buffer.extent), whole, "has an extent that is no formula of sizes");
    const bool is_small = buffer.scope == Scope::local || buffer.scope == Scope::shared;
    expect(!is_small || buffer.extent.is(Op::constant), whole,
           "is local or shared, so its extent must be a constant");
    if (!buffer.is_argument() && buffer.scope != Scope::local) {
      expect((buffer.scope == Scope::shared) == kernel_.is_on_gpu(), whole,
             "is in a scope that the kernel's device lacks");
    }
    check_expression(buffer.extent);
  }

  /// With `counter` declared for its length, if there is one.
  void check_block(const Block& block, Expr counter = {}) {
    const size_t outer = declared_.size();
    if (counter.defined()) declare(counter);
    for (const Stmt& stmt : block) check_statement(stmt);
    for (; declared_.size() > outer; declared_.pop_back()) visible_[declared_.back()->name].pop_back();
  }

  void check_statement(const Stmt& stmt) {
    ++statement_;
    position_ = stmt.position;
    const Expr target = stmt.target;
    if (stmt.value.defined()) check_expression(stmt.value);
    switch (stmt.kind) {
      case Stmt::Kind::let:
        expect(target.is(Op::variable) || target.is(Op::counter), target, "cannot be declared");
        if (target.is(Op::counter)) check_expression(target[0]);
        check_fit(stmt);
        return declare(target);
      case Stmt::Kind::assign:
        expect(target.is(Op::variable), target, "is assigned, but is no variable");
        check_expression(target);
        check_extents_stay(target);
        return check_fit(stmt);
      case Stmt::Kind::store:
        check_place(target);
        expect(buffers_.at(target->name)->scope != Scope::input, target, "is written, but is an input");
        check_extents_stay(target);
        return check_fit(stmt);
      case Stmt::Kind::prefetch:
        expect(target->lanes == 1, target, "is a vector, which cannot be prefetched");
        return check_place(target);
      case Stmt::Kind::barrier:
      case Stmt::Kind::follow: return;
      case Stmt::Kind::await:
        return expect(stmt.value.as_integer() >= 0, stmt.value, "is no number of blocks");
      case Stmt::Kind::async: return check_block(stmt.body);
      case Stmt::Kind::loop:
        expect(target.is(Op::counter) && is_scalar(target[0], DType::index), target, "cannot count a loop");
        check_expression(target[0]);
        return check_loop(stmt);
      case Stmt::Kind::repeat:
      case Stmt::Kind::branch:
        expect(is_scalar(stmt.value, DType::boolean), stmt.value, "is a condition, but is not one boolean");
        check_block(stmt.body);
        return check_block(stmt.otherwise);
    }
  }

  void check_loop(const Stmt& loop) {
    const size_t outer = extent_parts_.size();
    std::unordered_set<Expr> seen;
    add_extent_parts(loop.target[0], seen);
    check_block(loop.body, loop.target);
    extent_parts_.resize(outer);
  }

  void add_extent_parts(Expr expr, std::unordered_set<Expr>& seen) {
    const bool can_change = expr->contains(Op::variable) || expr->contains(Op::load);
    if (!can_change || expr.is(Op::counter) || !seen.insert(expr).second) return;
    if (expr.is(Op::variable) || expr.is(Op::load)) extent_parts_.push_back(expr);
    for (const Expr operand : expr->operands) add_extent_parts(operand, seen);
  }

  /// The simplifier takes a counter to be below its extent throughout the loop.
  void check_extents_stay(Expr written) const {
    const auto is_hit = [&](Expr part) { return part->op == written->op && part->name == written->name; };
    expect(std::ranges::none_of(extent_parts_, is_hit), written,
           "may change the extent of a loop around it; copy the extent with a let first");
  }

  void check_place(Expr place) {
    expect(place.is(Op::load), place, "is no place in a buffer");
    check_expression(place);
  }

  void check_fit(const Stmt& stmt) const {
    expect(stmt.value.dtype() == stmt.target.dtype(), stmt.target, "is given a value of another type");
    expect(stmt.value->lanes == 1 || stmt.value->lanes == stmt.target->lanes, stmt.target,
           "is given a vector of another width");
  }

  void check_expression(Expr expr) {
    if (expr.is(Op::constant) || std::exchange(checked_in_[expr], statement_) == statement_) return;
    if (expr.is(Op::size)) return expect(sizes_.contains(expr), expr, "is used where it is not declared");
    if (is_named(expr->op)) {
      const Exprs& meanings = visible_[expr->name];
      return expect(!meanings.empty() && meanings.back() == expr, expr, "is used where it is not declared");
    }
    expect(!expr.is(Op::element) && !expr.is(Op::reduce) && !expr.is(Op::when), expr,
           "belongs in a graph's definitions");
    expect(kernel_.is_on_gpu() || (!expr.is(Op::shuffle) && !expr.is(Op::mma)), expr,
           "needs a warp of threads");
    expect(operand_types_agree(expr), expr, "has an operand of the wrong type");
    expect(operand_lanes_agree(expr), expr, "has an operand of the wrong width");
    if (expr.is(Op::load)) {
      expect(buffers_.contains(expr->name), expr, "is in a buffer that is not declared");
      expect(buffers_.at(expr->name)->dtype == expr.dtype(), expr, "has another type than its buffer");
    }
    for (const Expr operand : expr->operands) check_expression(operand);
  }

  const Kernel& kernel_;
  std::unordered_map<std::string_view, const Buffer*> buffers_;
  std::unordered_map<std::string_view, Exprs> visible_;  ///< each name's declarations, the innermost last
  Exprs declared_;
  std::unordered_set<Expr> sizes_;  ///< apart from the other names, since a model chooses these
  Exprs extent_parts_;              ///< the variables and loads in the extents of the loops around
  std::unordered_map<Expr, size_t> checked_in_;  ///< the last statement in which it was
  size_t statement_ = 1;
  Position position_;
};

}  // namespace

void verify(const Kernel& kernel) { Verifier(kernel).run(); }

}  // namespace ingot
