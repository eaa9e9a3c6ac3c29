#include "compiler/schedule/cpu/attention/panel_logits.hpp"

#include <algorithm>
#include <optional>

#include "compiler/schedule/attention/softmax.hpp"
#include "compiler/schedule/cpu/attention/transpose.hpp"

namespace ingot {
namespace {

constexpr int64_t side = Visibility::side;

/// Whether arithmetic alone leads from one of `terms` to `expr`.
bool follows_from(Expr expr, const Exprs& terms) {
  if (std::ranges::count(terms, expr) > 0) return true;
  return is_arithmetic(expr->op) && expr.dtype() != DType::index &&
         std::ranges::any_of(expr->operands, [&](Expr operand) { return follows_from(operand, terms); });
}

/// A buffer of `term`, by key and lane.
Buffer transposed_term(Lowering& lowering, const QueryPanel& panel, Expr keys, DType dtype,
                       const std::function<Expr(Expr lane, Expr key)>& term) {
  Code& code = lowering.code;
  const int lanes = lowering.target.lanes;
  const bool fits_float = dtype == DType::boolean || is_half(dtype) || dtype == DType::float32;
  const Buffer by_key =
      code.buffer("term", fits_float ? DType::float32 : dtype, side * panel.width, Scope::local);
  const MatrixPlace to = [&](Expr key, Expr lane) { return by_key[key * panel.width + lane]; };
  if (!fits_float) {
    code.loops("i", {keys, panel.width},
               [&](const Exprs& i) { code.store(to(i[0], i[1]), term(i[1], i[0])); });
    return by_key;
  }
  const Buffer by_lane = code.buffer("rows", DType::float32, panel.width * side, Scope::local);
  const MatrixPlace from = [&](Expr lane, Expr key) { return by_lane[lane * side + key]; };
  const auto fill = [&](Expr length) {
    code.loop("lane", panel.width, [&](Expr lane) {
      code.vector_loop("key", length, lanes,
                       [&](Expr key) { code.store(from(lane, key), cast(DType::float32, term(lane, key))); });
    });
  };
  code.branch(eq(keys, side), [&] { fill(side); }, [&] { fill(keys); });
  emit_transpose(code, lanes, panel.width, side, from, to);
  return by_key;
}

}  // namespace

TileLogits prepare_logits(Lowering& lowering, const AttentionForm& form, Expr logit, const QueryPanel& panel,
                          Expr first_key, Expr keys) {
  const Expr query = counter("any_query", form.queries());
  const Expr key = counter("any_key", side);
  const Exprs point = point_of(form, panel.head, query, first_key + key);
  const auto staged = [&](Expr term) {
    const Buffer buffer = transposed_term(lowering, panel, keys, term.dtype(), [&](Expr lane, Expr at) {
      return substituting({query, key}, {panel.query(form, lane), at})(term);
    });
    return cast(term.dtype(), buffer[ramp(key * panel.width, 1, static_cast<int>(panel.width))]);
  };

  Exprs terms;
  Rewriter stage([&](Expr part, Rewriter&) -> std::optional<Expr> {
    if (!depends_on(part, query)) return part;
    if (depends_on(part, form.score)) return std::nullopt;
    // The test of a bias needs no place of its own, once the logit has staged the bias.
    if (follows_from(part, terms)) return std::nullopt;
    return staged(terms.emplace_back(part));
  });
  const Expr result = stage(formula_at(lowering, form, logit, point));
  return [=, score = form.score](Expr at, Expr scores) {
    return substituting({key, score}, {at, scores})(result);
  };
}

}  // namespace ingot
