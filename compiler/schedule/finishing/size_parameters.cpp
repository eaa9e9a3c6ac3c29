#include "compiler/schedule/finishing/finishing.hpp"

#include <fmt/core.h>
#include <ingot/library.h>

#include <algorithm>
#include <utility>

#include "compiler/ir/expr/polynomial.hpp"
#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ir/expr/shape.hpp"

namespace ingot {
namespace {

/// Rewrites (a + b + c) i as one formula of sizes times i, although it is stored as a i + b i + c i. Where a
/// part of a concatenation starts is such a sum, with a term for each part before it.
std::optional<Expr> with_sizes_summed(Expr sum, Rewriter& rewrite) {
  constexpr size_t most_plain_terms = 8;
  if (!sum.is(Op::add) || sum->lanes > 1) return std::nullopt;
  const auto is_size = [](Expr term) {
    return term.is(Op::size) || (term.is(Op::mul) && is_size_formula(term));
  };
  if (sum->operands.size() <= most_plain_terms && std::ranges::count_if(sum->operands, is_size) < 3)
    return std::nullopt;
  struct Multiple {
    Exprs factors;
    Polynomial times;
  };
  std::vector<Multiple> multiples;
  const Polynomial polynomial(sum);
  for (Term term : polynomial.terms()) {
    Exprs factors = term.factors;
    std::erase_if(factors, is_size_formula);
    std::erase_if(term.factors, std::not_fn(is_size_formula));
    auto like = std::ranges::find(multiples, factors, &Multiple::factors);
    if (like == multiples.end()) like = multiples.insert(like, {factors});
    like->times = std::move(like->times) + Polynomial(std::move(term));
  }
  Expr result = 0;
  for (const auto& [factors, times] : multiples) {
    result = result + rewrite(times.to_expr()) * element_count(rewrite(factors));
  }
  return result;
}

}  // namespace

Kernel with_size_parameters(Kernel kernel, Exprs& values) {
  Exprs parameters;
  const bool is_on_gpu = kernel.is_on_gpu();
  Rewriter rewrite([&](Expr expr, Rewriter& self) -> std::optional<Expr> {
    if (!expr->contains(Op::size)) return expr;
    if (expr.dtype() != DType::index) return std::nullopt;
    if (!is_size_formula(expr)) return with_sizes_summed(expr, self);
    // A GPU moves a vector in one piece only if it can see that its offset is aligned.
    int64_t factor = is_on_gpu ? INGOT_GPU_ALIGNMENT : 1;
    while (expr % factor != 0) factor /= 2;
    values.push_back(expr / factor);
    return parameters.emplace_back(size_named(fmt::format("n.{}", parameters.size()), expr->bounds.low < 0)) *
           factor;
  });
  kernel = rewritten(std::move(kernel), std::ref(rewrite));
  kernel.sizes = std::move(parameters);
  return kernel;
}

Kernel with_size_formulas(Kernel kernel, const Exprs& values) {
  if (values.empty()) return kernel;
  Rewriter restore = substituting(std::exchange(kernel.sizes, {}), values);
  return rewritten(std::move(kernel), std::ref(restore));
}

}  // namespace ingot
