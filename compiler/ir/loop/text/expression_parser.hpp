// The parser behind parse_expression.hpp. Its operators are in parse_expression.cpp, and its functions in
// parse_call.cpp.
#pragma once

#include "compiler/ir/loop/text/declarations.hpp"
#include "compiler/ir/loop/text/operands.hpp"
#include "compiler/support/number_text.hpp"

namespace ingot {

inline constexpr int most_lanes = 128;

class ExpressionParser {
 public:
  ExpressionParser(Tokens& tokens, const Declarations& declared) : tokens_(tokens), declared_(declared) {}

  Expr parse(std::optional<DType> dtype);
  /// Any number of expressions up to a "]", with one "where" part for all.
  Exprs list();
  Expr typed_number(DType dtype);
  /// What follows a "[", up to a "]" or an "if".
  Exprs indices();

 private:
  void with_shared_parts(const std::function<void()>& read);
  void skip_until(bool (*is_wanted)(const Token&));
  [[nodiscard]] std::optional<Op> next_operator(int precedence) const;
  Expr infix(int precedence = 1);
  void extend_chain(Op op, int precedence, Exprs& operands);
  Expr primary();
  Expr number();
  Expr named(const Token& name);
  Expr subscript(const Token& name);
  const Exprs& list_named(const Token& name) const;

  Expr call(const Token& function);
  Expr call_on_vectors(const Token& function, Op op);
  Exprs arguments(size_t count);
  [[nodiscard]] bool is_at_lone_number() const;
  int small_number(int least, int most);
  Expr checked_value(const Token& function);
  Expr choice(const Token& function);
  Expr reduction(const Token& function, Op combiner);

  Tokens& tokens_;
  const Declarations& declared_;
  std::unordered_map<std::string, Expr> own_names_;  ///< shared parts, and the counters of open reductions
  std::unordered_map<std::string, Exprs> own_lists_;
  /// Where each shared part starts. In a graph one may use a reduction's counter, so it is read when it is
  /// used.
  std::unordered_map<std::string, size_t> deferred_parts_;
  int open_conditions_ = 0;
};

}  // namespace ingot
