#include "compiler/safety/bounds.hpp"

#include <algorithm>
#include <array>

#include "compiler/ir/loop/blocks.hpp"
#include "compiler/safety/meanings.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

/// A counter's extent is evaluated where its loop starts, not where the counter is used.
void collect_loads(Expr expr, std::unordered_set<Expr>& seen, Exprs& loads) {
  if (!expr->contains(Op::load) || expr.is(Op::counter) || !seen.insert(expr).second) return;
  for (const Expr operand : expr->operands) collect_loads(operand, seen, loads);
  if (expr.is(Op::load)) loads.push_back(expr);
}

using Proved = std::set<std::pair<const Stmt*, const ExprNode*>>;

/// What may hold of an index variable at all times.
enum class Guess : uint8_t { is_not_negative, never_falls, never_rises };
constexpr std::array all_guesses{Guess::is_not_negative, Guess::never_falls, Guess::never_rises};
using Guesses = std::set<std::pair<const Stmt*, Guess>>;  ///< by the variable's let

/// Walks a kernel once, with what is known at each statement. It assumes each guess that is not yet refuted,
/// and refutes those that a let or an assignment fails to keep. So its proofs stand only if it refutes none.
class Prover {
 public:
  Prover(const Kernel& kernel, Guesses& refuted) : refuted_(refuted) {
    for (const Buffer& buffer : kernel.buffers) {
      constexpr int64_t most_elements = int64_t{1} << 48U;  // that any memory holds
      extents_[buffer.name] = meanings_.of(buffer.extent).value;
      facts_.assume(number(most_elements) - extents_[buffer.name]);
      if (buffer.scope == Scope::input) meanings_.declare_unchanging(buffer.name);
    }
    assigned_ = assigned_in(kernel.body);
    count(kernel.task);
    if (kernel.is_on_gpu()) count(kernel.thread);
    walk(kernel.body);
  }

  Proved proved;

 private:
  struct Variable {
    const Stmt* let = nullptr;
    Polynomial start;
  };

  bool lies_below(const Polynomial& value, const Polynomial& extent) {
    return facts_.proves(value) && facts_.proves(extent - number(1) - value);
  }

  /// An offset that wraps on its way to a value within the buffer is still that value.
  void prove(const Stmt& stmt, Expr access) {
    const Meanings::Scope scope(meanings_);
    meanings_.assume(meanings_.of(access[1]).if_true);
    if (lies_below(meanings_.of(access[0]).value, extents_.at(access->name))) proved.emplace(&stmt, &*access);
  }

  void count(Expr counter) {
    const Polynomial last = meanings_.exact(counter[0]) - number(1);
    const Polynomial value = facts_.unknown({0, std::clamp<Wide>(facts_.range_of(last).high, 0, INT64_MAX)});
    meanings_.assume({last, last - value});
    meanings_.declare(counter, {value});
  }

  void walk(const Block& block, const Inequalities& holding = {}, Expr counter = {}) {
    const Meanings::Scope scope(meanings_);
    const size_t outer = variables_.size();
    meanings_.assume(holding);
    if (counter.defined()) count(counter);
    for (const Stmt& stmt : block) walk(stmt);
    variables_.resize(outer);
  }

  void walk(const Stmt& stmt) {
    meanings_.begin_statement();
    if (stmt.kind == Stmt::Kind::repeat || stmt.kind == Stmt::Kind::loop) forget_assigned_in(stmt.body);
    for (const Expr access : accesses_of(stmt)) prove(stmt, access);
    switch (stmt.kind) {
      case Stmt::Kind::let: return stmt.target.is(Op::counter) ? promise(stmt) : let(stmt);
      case Stmt::Kind::assign: return meanings_.assign(stmt.target, new_meaning(stmt));
      case Stmt::Kind::loop: walk(stmt.body, {}, stmt.target); return forget_assigned_in(stmt.body);
      case Stmt::Kind::async: return walk(stmt.body);
      case Stmt::Kind::repeat:
      case Stmt::Kind::branch: {
        const Meaning condition = meanings_.of(stmt.value);
        walk(stmt.body, condition.if_true);
        forget_assigned_in(stmt.body);
        walk(stmt.otherwise, condition.if_false);
        return forget_assigned_in(stmt.otherwise);
      }
      default: return;
    }
  }

  void promise(const Stmt& stmt) {
    const Polynomial value = meanings_.exact(stmt.value);
    const Polynomial extent = meanings_.exact(stmt.target[0]);
    if (!lies_below(value, extent)) return meanings_.distrust(stmt.target);
    proved.emplace(&stmt, &*stmt.target);
    const Wide high = std::min(facts_.range_of(value).high, facts_.range_of(extent).high - 1);
    const Polynomial index = facts_.unknown({0, std::clamp<Wide>(high, 0, INT64_MAX)}, {value, extent});
    meanings_.assume({extent - number(1), index - value, value - index, index, extent - number(1) - index});
    meanings_.declare(stmt.target, {index});
  }

  void let(const Stmt& stmt) {
    if (stmt.target.dtype() == DType::index && assigned_.contains(stmt.target))
      variables_.push_back({&stmt, meanings_.exact(stmt.value)});
    meanings_.declare(stmt.target, new_meaning(stmt));
  }

  /// Calls `visit` with each standing guess about `name`, and with what it says if the name has `value`.
  template <class Visit>
  void for_each_guess(Expr name, const Polynomial& value, Visit visit) {
    const auto variable = std::find_if(variables_.rbegin(), variables_.rend(),
                                       [&](const Variable& each) { return each.let->target == name; });
    if (variable == variables_.rend()) return;
    const std::array says{value, value - variable->start, variable->start - value};
    for (const Guess guess : all_guesses) {
      const std::pair key(variable->let, guess);
      if (!refuted_.contains(key)) visit(key, says[static_cast<size_t>(guess)]);
    }
  }

  Meaning new_meaning(const Stmt& stmt) {
    if (stmt.target.dtype() != DType::index || !assigned_.contains(stmt.target))
      return meanings_.of(stmt.value);
    const Polynomial value =
        stmt.kind == Stmt::Kind::let ? variables_.back().start : meanings_.exact(stmt.value);
    for_each_guess(stmt.target, value, [&](const auto& guess, const Polynomial& says) {
      if (!facts_.proves(says)) refuted_.insert(guess);
    });
    return {value};
  }

  void forget_assigned_in(const Block& block) {
    for (const Expr name : assigned_in(block)) {
      if (is_float(name.dtype())) continue;
      const Polynomial value = meanings_.anything(name.dtype());
      for_each_guess(name, value, [&](const auto&, const Polynomial& says) { facts_.assume(says); });
      meanings_.assign(name, {value});
    }
  }

  Guesses& refuted_;
  Facts facts_;
  Meanings meanings_{facts_};
  std::unordered_map<std::string_view, Polynomial> extents_;
  std::unordered_set<Expr> assigned_;
  std::vector<Variable> variables_;  ///< the indices among those that are in scope, the innermost last
};

}  // namespace

Exprs accesses_of(const Stmt& stmt) {
  std::unordered_set<Expr> seen;
  Exprs accesses;
  if (stmt.value.defined()) collect_loads(stmt.value, seen, accesses);
  if (stmt.kind == Stmt::Kind::store) collect_loads(stmt.target, seen, accesses);
  if (stmt.kind == Stmt::Kind::loop || stmt.kind == Stmt::Kind::prefetch) {
    for (const Expr operand : stmt.target->operands) collect_loads(operand, seen, accesses);
  }
  return accesses;
}

BoundsProof::BoundsProof(const Kernel& kernel) {
  Guesses refuted;
  try {
    for (size_t before = SIZE_MAX; std::exchange(before, refuted.size()) != refuted.size();)
      proved_ = Prover(kernel, refuted).proved;
  } catch (const Error&) {  // a coefficient overflows
    proved_.clear();
  }
}

}  // namespace ingot
