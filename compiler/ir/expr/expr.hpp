// Expressions: the one language of dimensions, indices and element values.
//
// They are interned, so equal expressions are the same pointer, and simplified as they are built. An index
// expression is kept as a polynomial in normal form, so most equal sizes are identical.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "compiler/ir/expr/op.hpp"
#include "compiler/ir/expr/scalar.hpp"

namespace ingot {

/// No size is larger. An index read from data is clamped to it.
inline constexpr int64_t largest_size = int64_t{1} << 56;

/// Closed bounds. The extremes of int64_t stand for the infinities.
struct Interval {
  int64_t low = INT64_MIN;
  int64_t high = INT64_MAX;
};

struct ExprNode;

class Expr {
 public:
  Expr() = default;
  explicit Expr(const ExprNode* node) : node_(node) {}
  /// A literal is an index, a float64 or a boolean until it meets an operand of another type.
  template <std::integral T>
  Expr(T value)
      : Expr(std::same_as<T, bool> ? DType::boolean : DType::index, {static_cast<int64_t>(value)}) {}
  template <std::floating_point T>
  Expr(T value) : Expr(DType::float64, Scalar::of_real(value)) {}
  Expr(DType dtype, Scalar value);

  const ExprNode* operator->() const { return node_; }
  const ExprNode& operator*() const { return *node_; }
  Expr operator[](size_t operand) const;

  [[nodiscard]] bool defined() const { return node_ != nullptr; }
  [[nodiscard]] bool is(Op op) const;
  [[nodiscard]] DType dtype() const;
  /// The value of an integer or boolean constant.
  [[nodiscard]] std::optional<int64_t> as_integer() const;

  /// Identity, decided now: `size == 1` is false for a size that is only 1 at run time. See `eq`.
  friend bool operator==(Expr a, Expr b) { return a.node_ == b.node_; }

 private:
  const ExprNode* node_ = nullptr;
};

using Exprs = std::vector<Expr>;

struct ExprNode {
  Op op = Op::constant;
  DType dtype = DType::index;
  int lanes = 1;
  /// A constant's value, an element's tensor, a reduction's Op, a check's status, or a size's lower bound.
  Scalar payload;
  /// A variable's name, a load's buffer, or a check's message.
  std::string name;
  Exprs operands;

  // The rest is derived from the fields above.
  uint64_t hash = 0;
  Interval bounds;         ///< of an index
  uint64_t ops = 0;        ///< a bit for each Op in the whole expression
  uint64_t name_bits = 0;  ///< a Bloom filter of the variables in it
  int depth = 0;

  [[nodiscard]] bool contains(Op wanted) const { return (ops >> static_cast<unsigned>(wanted) & 1U) != 0; }
  [[nodiscard]] Op combiner() const { return static_cast<Op>(payload.integer); }
};

inline Expr Expr::operator[](size_t operand) const { return node_->operands[operand]; }
inline bool Expr::is(Op op) const { return node_->op == op; }
inline DType Expr::dtype() const { return node_->dtype; }

/// The one copy of `node`, exactly as given. All but the simplifier build through the functions below.
Expr intern(ExprNode node);

/// `like`'s operation on other operands, simplified.
Expr rebuild(Expr like, Exprs operands);

/// An arithmetic operation, simplified. A constant operand takes the type of the others.
Expr make(Op op, Exprs operands);

Expr size_named(std::string name, bool may_be_negative = false);
Expr counter(std::string name, Expr extent);
Expr variable(std::string name, DType dtype, int lanes = 1);

Expr cast(DType dtype, Expr value);
Expr bitcast(DType dtype, Expr value);
Expr select(Expr condition, Expr if_true, Expr if_false);
Expr when(Expr condition, Expr if_true, Expr if_false);
Expr check(Expr condition, Expr value, std::string message);
Expr element(int64_t tensor, DType dtype, Exprs indices);
/// `combiner` is add, mul, min or max; on booleans, min is "all" and max is "any".
Expr reduce_over(Op combiner, Expr counter, Expr body);
Expr identity_of(Op combiner, DType dtype);

Expr load(std::string buffer, DType dtype, Expr offset, Expr mask = true);
Expr ramp(Expr base, Expr stride, int lanes);
Expr splat(Expr value, int lanes);
Expr reduce_lanes(Op combiner, Expr vector);
/// `a` and `b` have the same type and width. `numbers` are constant indices.
Expr pick(Expr a, Expr b, const Exprs& numbers);
Expr regroup(DType dtype, Expr vector);
/// A vector of 1, 2, 4 or 8 bytes, again and again until it has `lanes`.
Expr repeated(Expr vector, int lanes);
/// All three have the same number of bytes, but a scalar stands for all lanes. Each sum gains the products of
/// the lanes of `a` and `b` that lie over it, and wraps:
///   int32 sums take four bytes of either sign, or two int16;
///   int16 sums take two bytes of either sign. The total of those two products is first clamped to int16.
Expr dot(Expr a, Expr b, Expr sums);

Expr shuffle(Expr value, Expr distance);
/// A warp adds the product of a 16-row and an 8-column matrix to its sums. Thread 4 g + t gives the t-th 8
/// bytes of rows g (`upper`) and g + 8 (`lower`) and of column g (`right`). Its four `sums` lie in columns 2
/// t and 2 t + 1 of those two rows. Float32 sums take float16, or float32, which is rounded to TF32. Int32
/// sums take bytes of either sign.
Expr mma(Expr upper, Expr lower, Expr right, Expr sums);

inline Expr operator+(Expr a, Expr b) { return make(Op::add, {a, b}); }
inline Expr operator-(Expr a, Expr b) { return make(Op::sub, {a, b}); }
inline Expr operator*(Expr a, Expr b) { return make(Op::mul, {a, b}); }
inline Expr operator/(Expr a, Expr b) { return make(Op::div, {a, b}); }
inline Expr operator%(Expr a, Expr b) { return make(Op::mod, {a, b}); }
inline Expr operator-(Expr a) { return make(Op::neg, {a}); }
inline Expr operator<(Expr a, Expr b) { return make(Op::lt, {a, b}); }
inline Expr operator<=(Expr a, Expr b) { return make(Op::le, {a, b}); }
inline Expr operator>(Expr a, Expr b) { return b < a; }
inline Expr operator>=(Expr a, Expr b) { return b <= a; }
inline Expr operator&&(Expr a, Expr b) { return make(Op::bit_and, {a, b}); }
inline Expr operator||(Expr a, Expr b) { return make(Op::bit_or, {a, b}); }
inline Expr operator!(Expr a) { return make(Op::bit_not, {a}); }
inline Expr operator&(Expr a, Expr b) { return make(Op::bit_and, {a, b}); }
inline Expr operator|(Expr a, Expr b) { return make(Op::bit_or, {a, b}); }
inline Expr operator^(Expr a, Expr b) { return make(Op::bit_xor, {a, b}); }
inline Expr operator<<(Expr a, Expr b) { return make(Op::shift_left, {a, b}); }
inline Expr operator>>(Expr a, Expr b) { return make(Op::shift_right, {a, b}); }
inline Expr eq(Expr a, Expr b) { return make(Op::eq, {a, b}); }
inline Expr ne(Expr a, Expr b) { return make(Op::ne, {a, b}); }
inline Expr min(Expr a, Expr b) { return make(Op::min, {a, b}); }
inline Expr max(Expr a, Expr b) { return make(Op::max, {a, b}); }
inline Expr clamp(Expr a, Expr low, Expr high) { return min(max(a, low), high); }
inline Expr fma(Expr a, Expr b, Expr c) { return make(Op::fma, {a, b, c}); }
inline Expr pow(Expr a, Expr b) { return make(Op::pow, {a, b}); }
inline Expr abs(Expr a) { return make(Op::abs, {a}); }
inline Expr sqrt(Expr a) { return make(Op::sqrt, {a}); }
inline Expr floor(Expr a) { return make(Op::floor, {a}); }
inline Expr ceil(Expr a) { return make(Op::ceil, {a}); }
inline Expr round(Expr a) { return make(Op::round, {a}); }
inline Expr exp(Expr a) { return make(Op::exp, {a}); }
inline Expr log(Expr a) { return make(Op::log, {a}); }
inline Expr erf(Expr a) { return make(Op::erf, {a}); }
inline Expr tanh(Expr a) { return make(Op::tanh, {a}); }
inline Expr ceil_div(Expr a, Expr b) { return (a + b - 1) / b; }
inline Expr round_up(Expr a, Expr multiple) { return ceil_div(a, multiple) * multiple; }

}  // namespace ingot

template <>
struct std::hash<ingot::Expr> {
  size_t operator()(ingot::Expr expr) const noexcept { return expr->hash; }
};
