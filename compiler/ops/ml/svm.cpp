#include "compiler/ops/ml/svm.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

#include "compiler/ops/core/basics.hpp"
#include "compiler/ops/ml/distances.hpp"

namespace ingot {
namespace {

/// The number of the pair of two different classes, in either order.
Expr pair_of(Expr a, Expr b, int64_t classes) {
  const Expr first = min(a, b);
  return clamp(first * (2 * classes - first - 3) / 2 + max(a, b) - 1, 0, pair_count(classes) - 1);
}

/// [2, pairs]: the classes of each pair.
Tensor pair_table(int64_t classes) {
  Tensor table(DType::int32, {2, pair_count(classes)});
  for (int64_t first = 0, pair = 0; first < classes; ++first) {
    for (int64_t second = first + 1; second < classes; ++second, ++pair) {
      table.set_integer(pair, first);
      table.set_integer(pair_count(classes) + pair, second);
    }
  }
  return table;
}

/// [samples, classes, classes - 1]: what the vectors of each class add to its decision with each other class.
Value sums_by_class(Value kernel_values, Value coefficients, std::span<const int64_t> vectors_per_class) {
  Builder& graph = kernel_values.builder();
  const int64_t classes = std::ssize(vectors_per_class);
  const Tensor bounds(DType::int64, {classes + 1});
  std::partial_sum(vectors_per_class.begin(), vectors_per_class.end(),
                   bounds.elements<int64_t>().begin() + 1);
  const Value weights = swap_axes(coefficients, 0, 1);
  // Each product is a kernel to compile. With more classes, one loop nest has enough sums to fill its
  // vectors.
  constexpr int64_t most_products = 16;
  if (classes <= most_products) {
    Values sums;
    for (int64_t number = 0; number < classes; ++number) {
      const auto own = [&](Value x, int64_t axis) {
        return slice(x, axis, bounds.integer_at(number), vectors_per_class[number]);
      };
      sums.push_back(unsqueeze(matmul(own(kernel_values, 1), own(weights, 0)), {1}));
    }
    return concat(sums, 1);
  }
  const Value starts = graph.constant(bounds);
  return compute(graph, {kernel_values.dim(0), classes, classes - 1}, [&](const Exprs& i) {
    const Expr start = cast(DType::index, starts(i[1]));
    return sum(cast(DType::index, starts(i[1] + 1)) - start,
               [&](Expr n) { return kernel_values(i[0], start + n) * weights(start + n, i[2]); });
  });
}

/// Method 2 of Wu, Lin and Weng, "Probability estimates for multi-class classification by pairwise coupling":
/// minimises p Q p for a p that adds up to 1. LIBSVM stops long before that has converged, so only the same
/// steps give the same probabilities.
class Coupling {
 public:
  Coupling(Code& code, int64_t classes) : code_(code), classes_(classes) {}

  /// `beats(i, j)` is the probability of class i, if it is one of i and j.
  void solve(const std::function<Expr(Expr, Expr)>& beats) const {
    constexpr int most_rounds = 100;
    start(beats);
    const Expr objective = code_.let("objective", zero_);
    const Expr rounds = code_.let("rounds", 0);
    code_.repeat(rounds < most_rounds, [&] {
      code_.assign(objective, evaluate());
      const auto improve = [&] {
        for_each_class([&](Expr i) { step(i, objective); });
        code_.assign(rounds, rounds + 1);
      };
      code_.branch(is_far_from(objective), improve, [&] { code_.assign(rounds, most_rounds); });
    });
  }

  [[nodiscard]] Expr probability(Expr i) const { return p_[i]; }

 private:
  [[nodiscard]] Expr q(Expr i, Expr j) const { return q_[i * classes_ + j]; }
  void for_each_class(const Code::LoopBody& body) const { code_.loop("class", classes_, body); }

  void start(const std::function<Expr(Expr, Expr)>& beats) const {
    for_each_class([&](Expr i) {
      const Expr diagonal = code_.let("diagonal", zero_);
      for_each_class([&](Expr j) {
        const Expr loses = code_.let("loses", select(eq(i, j), zero_, beats(j, i)));
        code_.assign(diagonal, diagonal + loses * loses);
        code_.store(q(i, j), -loses * beats(i, j));
      });
      code_.store(q(i, i), diagonal);
      code_.store(p_[i], cast(DType::float32, 1.0 / static_cast<double>(classes_)));
    });
  }

  /// Computes Q p afresh, and gives p Q p.
  [[nodiscard]] Expr evaluate() const {
    const Expr objective = code_.let("objective", zero_);
    for_each_class([&](Expr i) {
      const Expr total = code_.let("total", zero_);
      for_each_class([&](Expr j) { code_.assign(total, total + q(i, j) * p_[j]); });
      code_.store(qp_[i], total);
      code_.assign(objective, objective + p_[i] * total);
    });
    return objective;
  }

  /// At the optimum, each element of Q p equals p Q p.
  [[nodiscard]] Expr is_far_from(Expr objective) const {
    const float tolerance = 0.005F / static_cast<float>(classes_);
    const Expr is_far = code_.let("is_far", false);
    for_each_class([&](Expr i) { code_.assign(is_far, is_far || abs(qp_[i] - objective) >= tolerance); });
    return is_far;
  }

  /// Moves the probability of class `i` to its optimum, and scales all to add up to 1 again.
  void step(Expr i, Expr objective) const {
    const Expr change = code_.let("change", (objective - qp_[i]) / q(i, i));
    const Expr total = code_.let("total", 1 + change);
    code_.store(p_[i], p_[i] + change);
    code_.assign(objective, (objective + change * (change * q(i, i) + 2 * qp_[i])) / total / total);
    for_each_class([&](Expr j) {
      code_.store(qp_[j], (qp_[j] + change * q(i, j)) / total);
      code_.store(p_[j], p_[j] / total);
    });
  }

  Code& code_;
  int64_t classes_;
  Expr zero_ = cast(DType::float32, 0);
  Buffer q_ = code_.buffer("q", DType::float32, Expr(classes_) * classes_, Scope::scratch);
  Buffer p_ = code_.buffer("p", DType::float32, classes_, Scope::scratch);
  Buffer qp_ = code_.buffer("qp", DType::float32, classes_, Scope::scratch);
};

}  // namespace

Value kernel_values(Value samples, Value vectors, const SvmKernel& kernel) {
  using enum SvmKernel::Kind;
  if (kernel.kind == rbf) return exp(-kernel.gamma * squared_distances(samples, vectors));
  const Value products = matmul(samples, swap_axes(vectors, 0, 1));
  if (kernel.kind == linear) return products;
  const Value shifted = kernel.gamma * products + kernel.offset;
  if (kernel.kind == sigmoid) return tanh(shifted);
  return power(shifted, scalar(samples.builder(), DType::float32, kernel.degree));
}

Value pairwise_decisions(Value kernel_values, Value coefficients,
                         std::span<const int64_t> vectors_per_class) {
  const int64_t classes = std::ssize(vectors_per_class);
  if (classes == 2) return matmul(kernel_values, swap_axes(coefficients, 0, 1));
  const Value sums = sums_by_class(kernel_values, coefficients, vectors_per_class);
  const Value pairs = sums.builder().constant(pair_table(classes));
  return compute(sums.builder(), {sums.dim(0), pair_count(classes)}, [&](const Exprs& i) {
    const Expr first = cast(DType::index, pairs(0, i[1]));
    const Expr second = cast(DType::index, pairs(1, i[1]));
    return sums(i[0], first, second - 1) + sums(i[0], second, first);
  });
}

Value votes(Value decisions, int64_t classes) {
  return compute(decisions.builder(), {decisions.dim(0), classes}, [&](const Exprs& i) {
    return sum(classes, [&](Expr rival) {
      const Expr is_for_first = decisions(i[0], pair_of(i[1], rival, classes)) > 0;
      return cast(DType::int32, (i[1] < rival && is_for_first) || (rival < i[1] && !is_for_first));
    });
  });
}

Value coupled_probabilities(Value pairwise, int64_t classes) {
  constexpr float least = 1e-7F;
  constexpr int64_t task_cycles = 20000;
  const Value bounded = clamp(pairwise, least, 1 - least);
  const Expr samples = pairwise.dim(0);
  const int64_t per_task = std::max<int64_t>(task_cycles / (40 * classes * classes), 1);
  return routine(pairwise.builder(), {{DType::float32, {samples, classes}}},
                 [&](Code& code, const Results& out) {
                   const Expr first = code.tasks(ceil_div(samples, per_task)) * per_task;
                   const Coupling coupling(code, classes);
                   code.loop("sample", min(per_task, samples - first), [&](Expr number) {
                     const Expr sample = code.let_index("sample", first + number, samples);
                     coupling.solve([&](Expr i, Expr j) {
                       const Expr of_first = bounded(sample, pair_of(i, j, classes));
                       return select(i < j, of_first, 1 - of_first);
                     });
                     code.loop("class", classes,
                               [&](Expr i) { code.store(out[0](sample, i), coupling.probability(i)); });
                   });
                 })[0];
}

}  // namespace ingot
