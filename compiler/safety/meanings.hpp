// What a kernel's integers and booleans mean at one point of its text, in terms of unknowns.
#pragma once

#include <unordered_map>

#include "compiler/safety/facts.hpp"

namespace ingot {

/// A vector means what one of its lanes does. Which lane is an unknown, the same for all vectors of a width.
struct Meaning {
  /// An integer. That of an index is only right modulo 2^64, since index arithmetic wraps.
  Polynomial value;
  /// What follows from a boolean.
  Inequalities if_true;
  Inequalities if_false;
};

class Meanings {
 public:
  explicit Meanings(Facts& facts) : facts_(facts) {}

  /// Two loads from one place of this buffer give the same value.
  void declare_unchanging(std::string buffer) { unchanging_.push_back(std::move(buffer)); }
  void declare(Expr name, Meaning meaning);
  /// Declares a counter whose promise may be broken. The back ends rely on it to narrow arithmetic, so
  /// nothing is known of any expression that holds it.
  void distrust(Expr counter) { distrusted_.push_back(counter); }
  /// Does nothing to a name that is not declared.
  void assign(Expr name, Meaning meaning);
  /// Memory that can be written may have changed.
  void begin_statement() { cache_.clear(); }

  /// Forgets the names, and the facts, that were added in its lifetime.
  class Scope {
   public:
    explicit Scope(Meanings& meanings);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    Meanings& meanings_;
    size_t facts_;
    size_t names_;
    size_t distrusted_;
    size_t keys_;
  };

  Meaning of(Expr expr);
  /// The very value of an integer: an unknown, if it may have wrapped.
  Polynomial exact(Expr expr);
  /// Any value of the type.
  Polynomial anything(DType dtype);
  void assume(const Inequalities& facts);

 private:
  /// A choice between two constants.
  struct Flag {
    Meaning condition;
    Wide if_true = 0;
    Wide if_false = 0;
  };

  Meaning of_boolean(Expr expr);
  std::optional<Meaning> of_flag(Op comparison, const Polynomial& difference);
  Meaning of_comparison(Expr expr);
  Polynomial of_integer(Expr expr);
  Polynomial of_index(Expr expr);
  Polynomial size(Expr name);
  Polynomial lane(int lanes);
  Polynomial extreme(Op op, const Polynomial& a, const Polynomial& b);
  Polynomial loaded(Expr load);
  Polynomial choice(const Meaning& condition, const Polynomial& a, const Polynomial& b);
  Polynomial quotient(const Polynomial& a, const Polynomial& b);
  Polynomial remainder(const Polynomial& a, const Polynomial& b);
  Polynomial bitwise(Op op, const Polynomial& a, const Polynomial& b);
  bool is_positive(const Polynomial& sum) { return facts_.proves(sum - number(1)); }
  /// The unknown that stands for `op` of `operands` in this scope, which `make` is asked for only once.
  template <class Make>
  Polynomial once(Op op, const std::vector<Polynomial>& operands, Make make, std::string name = {});

  Facts& facts_;
  std::vector<std::string> unchanging_;
  std::unordered_map<Expr, std::vector<Meaning>> names_;  ///< each one's declarations, the innermost last
  Exprs declared_;
  Exprs distrusted_;
  std::unordered_map<Expr, Polynomial> made_;  ///< by `once`
  Exprs keys_;
  std::unordered_map<Expr, Flag> flags_;  ///< by their unknowns
  std::unordered_map<Expr, Polynomial> sizes_;
  std::unordered_map<int, Polynomial> lanes_;
  std::unordered_map<Expr, Meaning> cache_;
};

}  // namespace ingot
