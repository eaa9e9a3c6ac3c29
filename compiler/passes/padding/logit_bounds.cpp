#include "compiler/passes/padding/logit_bounds.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <unordered_map>
#include <utility>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/passes/padding/head_lengths.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

struct Range {
  Expr low;
  Expr high;
};

/// Interval arithmetic. Rounding is monotonic, so the model's own operations keep the ends in order.
class Ranges {
 public:
  Ranges(const Graph& graph, const TokenFlow& flow, Magnitudes& magnitudes)
      : graph_(graph), flow_(flow), magnitudes_(magnitudes) {}

  Range of(Expr expr) {
    if (const auto found = done_.find(expr); found != done_.end()) return found->second;
    return done_[expr] = of_operation(expr);
  }

  /// What `score_bound` has taken the place of.
  [[nodiscard]] const Exprs& scores() const { return scores_; }

 private:
  Range of_operation(Expr expr) {
    if (const Node* node = flow_.formula_behind(expr); node != nullptr && --nodes_left_ >= 0)
      return of(definition_at(graph_, *node, expr->operands));
    if (expr.is(Op::add)) {
      const Range a = of_addend(expr[0]);
      const Range b = of_addend(expr[1]);
      return {a.low + b.low, a.high + b.high};
    }
    if (expr.is(Op::cast) && is_float(expr[0].dtype())) {
      const auto [low, high] = of(expr[0]);
      return {cast(expr.dtype(), low), cast(expr.dtype(), high)};
    }
    if (flow_.is_early(expr)) {
      const Expr exact = flow_.expanded(graph_, expr);
      return {exact, exact};
    }
    if (const auto range = of_late(expr)) return *range;
    scores_.push_back(expr);
    const Expr bound = cast(expr.dtype(), LogitBounds::score_bound());
    return {cast(expr.dtype(), -LogitBounds::score_bound()), bound};
  }

  std::optional<Range> of_late(Expr expr) {
    if ((expr.is(Op::select) || expr.is(Op::when)) && flow_.is_early(expr[0])) {
      const Expr condition = flow_.expanded(graph_, expr[0]);
      const Range a = of(expr[1]);
      const Range b = of(expr[2]);
      return Range{make(expr->op, {condition, a.low, b.low}), make(expr->op, {condition, a.high, b.high})};
    }
    const bool has_early_operand =
        expr->operands.size() == 2 &&
        (flow_.is_early(expr[1]) || (flow_.is_early(expr[0]) && !expr.is(Op::div)));
    const bool is_monotonic =
        expr.is(Op::sub) || expr.is(Op::mul) || expr.is(Op::div) || expr.is(Op::min) || expr.is(Op::max);
    if (!is_monotonic || !has_early_operand) return std::nullopt;
    const auto at_end = [&](Expr Range::* end) {
      Exprs operands;
      for (const Expr operand : expr->operands)
        operands.push_back(flow_.is_early(operand) ? flow_.expanded(graph_, operand) : of(operand).*end);
      return rebuild(expr, operands);
    };
    const Expr a = at_end(&Range::low);
    const Expr b = at_end(&Range::high);
    return Range{min(a, b), max(a, b)};
  }

  /// A small bias for positions hides nothing, and reading it for every head and pair would be costly.
  Range of_addend(Expr expr) {
    constexpr double largest_bias = 512;
    if (expr.is(Op::element) && flow_.is_early(expr) && !flow_.depends_on_data(expr)) {
      const Expr size = float_bound(magnitudes_.of(expr), 1.0);
      if (*real_of(size) <= largest_bias) return {cast(expr.dtype(), -size), cast(expr.dtype(), size)};
    }
    return of(expr);
  }

  const Graph& graph_;
  const TokenFlow& flow_;
  Magnitudes& magnitudes_;
  std::unordered_map<Expr, Range> done_;
  Exprs scores_;
  int nodes_left_ = 32;
};

/// How far a key whose mask is 0 lies below one whose mask is 1, or the other way round. This only decides
/// whether skipping is worth a try.
double usual_margin(const Graph& graph, const TokenFlow& flow, const Range& range, Magnitude scores) {
  const auto sampled = [&](Expr expr, int mask) {
    return real_of(Rewriter([&](Expr part, Rewriter&) -> std::optional<Expr> {
      if (part.is(Op::counter)) return 0;
      if (part.is(Op::size)) return 1;
      if (part.is(Op::variable)) return float_bound(scores, 1.0);
      if (!part.is(Op::element)) return std::nullopt;
      const std::optional<Tensor>& constant = graph[value_of(part)].constant;
      if (constant && constant->size() > 0) return Expr(part.dtype(), read_scalar(*constant, 0));
      return cast(part.dtype(), flow.is_data[value_of(part)] ? mask : 0);
    })(expr));
  };
  double margin = 0;
  for (const int live : {0, 1}) {
    const auto low = sampled(range.low, live);
    const auto high = sampled(range.high, 1 - live);
    if (low && high) margin = std::fmax(margin, *low - *high);
  }
  return margin;
}

}  // namespace

Expr float_bound(Magnitude magnitude, Expr largest_input) {
  constexpr double slack = 1.01;
  constexpr double largest = std::numeric_limits<float>::max();
  Expr value = cast(DType::float32, std::min(magnitude.factor * slack, largest));
  for (int power = 0; power < magnitude.power; ++power) value = value * largest_input;
  return value;
}

Logits bound_logits(const Graph& graph, const TokenFlow& flow) {
  const Expander node_of = [&](ValueId value) { return flow.producers[value]; };
  Magnitudes magnitudes(graph, node_of);
  Logits logits;
  for (const Contest& contest : flow.contests) {
    Ranges ranges(graph, flow, magnitudes);
    const Range range = ranges.of(contest.logit);
    const std::string name = in_quotes(graph.origins[contest.origin]);
    if (!flow.depends_on_data(range.high) || !depends_on(range.high, flow.batch.key()))
      return {.obstacle = {{fmt::format("the node {} {}", name, no_mask_keeps_out)}}};

    const auto hides = [&](Magnitude scores) {
      return usual_margin(graph, flow, range, scores) > losing_margin;
    };
    Magnitude scores{0};
    for (const Expr score : ranges.scores()) scores = larger(scores, magnitudes.of(score));
    if (!hides(scores)) {
      Magnitude closer{0};
      for (const Expr score : ranges.scores())
        closer = larger(closer, bound_by_head_lengths(graph, score, node_of, magnitudes));
      if (closer.factor < scores.factor) scores = closer;
    }
    if (const double margin = usual_margin(graph, flow, range, {0}); margin > 0 && !hides(scores)) {
      const std::string reach = std::isinf(scores.factor) ? "any size" : fmt::format("{:.3g}", scores.factor);
      return {
          .obstacle = {{fmt::format("the mask before the node {} lowers a logit by {:.3g}, and its scores "
                                    "may reach {}",
                                    name, margin, reach),
                        false}}};
    }

    const auto same = std::ranges::find_if(logits.bounds, [&](const LogitBounds& other) {
      return other.low == range.low && other.high == range.high && other.has_queries == contest.has_queries;
    });
    if (same == logits.bounds.end()) {
      logits.bounds.push_back({range.low, range.high, contest.has_queries, scores});
    } else {
      same->scores = larger(same->scores, scores);
    }
  }
  logits.inputs = magnitudes.inputs();
  return logits;
}

}  // namespace ingot
