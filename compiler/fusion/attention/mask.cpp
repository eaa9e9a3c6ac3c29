#include "compiler/fusion/attention/mask.hpp"

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "compiler/ir/expr/rewrite.hpp"

namespace ingot {
namespace {

Expr real(Expr value) { return cast(DType::float32, value); }
Expr infinity() { return identity_of(Op::min, DType::float32); }

/// Then the slope bounds the value from both sides.
bool is_centred(const Mask& mask) { return mask.bias == real(0); }

class MaskFinder {
 public:
  MaskFinder(Expr score, const std::function<Variation(Expr)>& variation_of)
      : score_(score), variation_of_(variation_of) {}

  Mask operator()(Expr expr) {
    if (expr == score_) return {real(0), real(1), true, expr};
    if (!found_.contains(expr)) {
      const auto mask = is_float(expr.dtype()) ? through(expr) : std::nullopt;
      found_.emplace(expr, mask.value_or(Mask{real(0), infinity(), true, expr}));
    }
    return found_.at(expr);
  }

 private:
  [[nodiscard]] bool reads_score(Expr expr) const { return depends_on(expr, score_); }

  /// For an operation with one operand that reads the score.
  std::optional<Mask> through(Expr expr) {
    const Exprs& operands = expr->operands;
    if (std::ranges::count_if(operands, [&](Expr operand) { return reads_score(operand); }) != 1) return {};
    const size_t side =
        std::ranges::find_if(operands, [&](Expr x) { return reads_score(x); }) - operands.begin();
    if (!is_float(operands[side].dtype())) return {};

    const Mask inner = (*this)(operands[side]);
    Exprs clear_operands = operands;
    clear_operands[side] = inner.clear_logit;
    const Mask same{inner.bias, inner.slope, inner.is_clear, rebuild(expr, clear_operands)};
    switch (expr->op) {
      case Op::cast: return same;
      case Op::tanh: return is_centred(inner) ? std::optional(same) : std::nullopt;
      case Op::add: return shifted(inner, same, operands[1 - side], real(operands[1 - side]));
      case Op::sub:
        return side == 0 ? std::optional(shifted(inner, same, expr[1], 0 - real(expr[1]))) : std::nullopt;
      case Op::mul: return scaled(inner, same, operands[1 - side]);
      case Op::div: return side == 0 ? scaled(inner, same, 1 / expr[1]) : std::nullopt;
      case Op::max:
        if (!operands[1 - side].is(Op::constant)) return {};
        return Mask{max(inner.bias, real(operands[1 - side])), same.slope, same.is_clear, same.clear_logit};
      case Op::select:
      case Op::when: return chosen(inner, expr->op, side == 1 ? expr[0] : !expr[0], operands[3 - side]);
      default: return {};
    }
  }

  [[nodiscard]] Mask shifted(const Mask& inner, const Mask& same, Expr term, Expr shift) const {
    const Variation variation = variation_of_(term);
    if (variation == Variation::activation) return {inner.bias, infinity(), same.is_clear, same.clear_logit};
    const Expr bias = is_centred(inner) ? shift : inner.bias + shift;
    if (variation == Variation::none) return {bias, inner.slope, same.is_clear, same.clear_logit};
    return {bias, inner.slope, inner.is_clear && eq(term, 0), inner.clear_logit};
  }

  [[nodiscard]] std::optional<Mask> scaled(const Mask& inner, const Mask& same, Expr factor) const {
    const Variation variation = variation_of_(factor);
    if (factor.is(Op::constant) && factor->payload.real() > 0)
      return Mask{inner.bias * real(factor), inner.slope * real(factor), same.is_clear, same.clear_logit};
    if (!is_centred(inner) || variation == Variation::activation) return {};
    if (variation == Variation::none)
      return Mask{inner.bias, inner.slope * abs(real(factor)), same.is_clear, same.clear_logit};
    // Such as score * visible - 10000 * (1 - visible).
    return Mask{select(abs(factor) <= 1, real(0), infinity()), inner.slope, inner.is_clear && eq(factor, 1),
                inner.clear_logit};
  }

  [[nodiscard]] std::optional<Mask> chosen(const Mask& inner, Op choice, Expr is_kept, Expr filler) const {
    if (variation_of_(filler) == Variation::activation) return {};
    return Mask{make(choice, {is_kept, inner.bias, real(filler)}), inner.slope,
                make(choice, {is_kept, inner.is_clear, false}), inner.clear_logit};
  }

  Expr score_;
  const std::function<Variation(Expr)>& variation_of_;
  std::unordered_map<Expr, Mask> found_;
};

}  // namespace

Mask mask_of(Expr logit, Expr score, const std::function<Variation(Expr)>& variation_of) {
  return MaskFinder(score, variation_of)(logit);
}

}  // namespace ingot
