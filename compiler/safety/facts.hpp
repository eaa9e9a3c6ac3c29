// Inequalities between polynomials of unknown integers, and what follows from them.
//
// The arithmetic is exact and owes nothing to the simplifier, which trusts promises and ignores overflow.
#pragma once

#include <optional>
#include <vector>

#include "compiler/ir/expr/polynomial.hpp"

namespace ingot {

using Wide = __int128_t;

/// Closed bounds that can pass those of int64_t.
struct Range {
  Wide low = INT64_MIN;
  Wide high = INT64_MAX;

  [[nodiscard]] bool is_within(Range outer) const { return low >= outer.low && high <= outer.high; }
};

/// Each of them is at least zero.
using Inequalities = std::vector<Polynomial>;

inline Polynomial number(int64_t value) { return Polynomial(Term{value}); }

/// If `divisor` is one term with a positive coefficient, and divides each term of `sum`.
std::optional<Polynomial> exact_quotient(const Polynomial& sum, const Polynomial& divisor);

class Facts {
 public:
  /// Proofs get rid of the newest unknown first. One that is a function of `operands` is as old as they are.
  Polynomial unknown(Range range, const std::vector<Polynomial>& operands = {});
  /// States that one of two cases holds, which a proof tries apart when it meets the newest unknown.
  void distinguish(Inequalities first, Inequalities second);
  void assume(const Polynomial& nonnegative);

  /// `rewind` forgets what was assumed since `mark`.
  [[nodiscard]] size_t mark() const { return facts_.size(); }
  void rewind(size_t mark);

  /// From the ranges of the unknowns alone.
  [[nodiscard]] Range range_of(const Polynomial& sum) const;
  /// True only if `sum` >= 0. It gives up after a fixed number of steps.
  bool proves(const Polynomial& sum);
  /// Polynomials that `sum` lies below, each by one fact about its newest unknown.
  [[nodiscard]] std::vector<Polynomial> limits_of(const Polynomial& sum) const;

 private:
  struct Unknown {
    Range range;
    size_t age = 0;             ///< the number of the newest unknown that it is a function of, or its own
    std::vector<size_t> facts;  ///< that mention it
    std::vector<Inequalities> cases;
  };
  struct Fact {
    Polynomial sum;
    Expr newest;
    bool is_in_use = false;
  };

  [[nodiscard]] Expr newest_in(const Polynomial& sum) const;
  bool is_nonnegative(const Polynomial& sum, int detours);
  bool refutes(Polynomial claim, int detours);
  bool refutes_by(const Polynomial& claim, const Polynomial& weight, const Polynomial& fact, Expr unknown,
                  int sign, int detours);
  bool refutes_by_cases(const Polynomial& claim, Expr unknown, int detours);

  std::vector<Unknown> unknowns_;
  std::vector<Fact> facts_;
  int steps_left_ = 0;
};

}  // namespace ingot
