#include <array>
#include <unordered_map>

#include "compiler/ir/expr/bounds.hpp"
#include "compiler/ir/expr/polynomial.hpp"
#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ir/expr/shape.hpp"
#include "tests/compiler/helpers.hpp"

namespace ingot {
namespace {

using Setting = std::unordered_map<Expr, int64_t>;

int64_t evaluate(Expr expr, const Setting& setting) {
  if (expr.is(Op::constant)) return expr->payload.integer;
  if (is_named(expr->op)) return setting.at(expr);
  const auto operand = [&](size_t i) { return Scalar{evaluate(expr[i], setting)}; };
  if (expr.is(Op::select)) return operand(operand(0).integer != 0 ? 1 : 2).integer;
  Scalar result = operand(0);
  if (expr.is(Op::bit_not)) return 1 - result.integer;
  for (size_t i = 1; i < expr->operands.size(); ++i) {
    result = apply(expr->op, expr[0].dtype(), result, operand(i));
  }
  return result.integer;
}

/// Builds random expressions, and beside each works out what it should come to in some settings.
class Fuzzer {
 public:
  static constexpr size_t setting_count = 12;

  struct Sample {
    Expr expr;
    /// Nothing where it divides by zero, since the simplifier may assume that no one reads that result.
    std::array<std::optional<int64_t>, setting_count> values;
  };

  explicit Fuzzer(uint64_t seed) : random_(seed) {
    const Expr n = size_named("n");
    const Expr m = size_named("m");
    const Expr i = counter("i", n);
    leaves_ = {n, m, size_named("s", true), i, counter("j", 6), counter("k", n * m), counter("l", i + 2)};
    for (Setting& setting : settings_) {
      for (const Expr leaf : leaves_) {
        setting[leaf] = leaf.is(Op::counter) ? random_.between(0, evaluate(leaf[0], setting) - 1)
                                             : random_.between(leaf->bounds.low < 0 ? -7 : 1, 7);
      }
    }
    leaves_.push_back(size_named("maybe_empty"));
    for (Setting& setting : settings_) setting[leaves_.back()] = random_.between(0, 2);
  }

  Sample index(int depth) {
    if (depth == 0) return leaf();
    const Sample a = index(depth - 1);
    const Sample b = index(static_cast<int>(random_.between(0, depth - 1)));
    const Sample small = leaf();
    switch (random_.between(0, 7)) {
      case 0: return combined(Op::mul, a, small);
      case 1: return combined(Op::add, combined(Op::mul, a, small), b);
      case 2: return combined(random_.pick(std::array{Op::div, Op::mod}), a, small);
      case 3:
        return combined(Op::add, combined(Op::mul, combined(Op::div, a, small), b),
                        combined(Op::mod, a, small));
      case 4: return chosen(condition(depth - 1), a, b);
      default:
        return combined(random_.pick(std::array{Op::add, Op::sub, Op::div, Op::mod, Op::min, Op::max}), a, b);
    }
  }

  Sample condition(int depth) {
    const Sample a = index(depth);
    const Sample test = combined(random_.pick(std::array{Op::eq, Op::ne, Op::lt, Op::le}), a, index(depth));
    if (depth == 0 || random_.between(0, 2) != 0) return test;
    return combined(random_.pick(std::array{Op::bit_and, Op::bit_or}), test, condition(depth - 1));
  }

  /// What is wrong with the sample, if anything.
  [[nodiscard]] std::string fault_of(const Sample& sample) const {
    for (size_t i = 0; i < setting_count; ++i) {
      const std::optional<int64_t> value = sample.values[i];
      if (!value) continue;
      if (evaluate(sample.expr, settings_[i]) != *value) return "the value of " + to_text(sample.expr);
      if (*value < sample.expr->bounds.low || *value > sample.expr->bounds.high) {
        return "the bounds of " + to_text(sample.expr);
      }
    }
    return "";
  }

 private:
  Sample leaf() {
    Sample sample{random_.between(0, 2) == 0 ? random_.pick(std::array{-3, -1, 0, 1, 2, 3, 4, 6, 12})
                                             : random_.pick(leaves_)};
    for (size_t i = 0; i < setting_count; ++i) sample.values[i] = evaluate(sample.expr, settings_[i]);
    return sample;
  }

  static Sample combined(Op op, const Sample& a, const Sample& b) {
    Sample result{make(op, {a.expr, b.expr})};
    for (size_t i = 0; i < setting_count; ++i) {
      const auto x = a.values[i];
      const auto y = b.values[i];
      const bool divides_by_zero = (op == Op::div || op == Op::mod) && y == 0;
      if (x && y && !divides_by_zero) result.values[i] = apply(op, a.expr.dtype(), {*x}, {*y}).integer;
    }
    return result;
  }

  static Sample chosen(const Sample& test, const Sample& a, const Sample& b) {
    Sample result{select(test.expr, a.expr, b.expr)};
    for (size_t i = 0; i < setting_count; ++i) {
      if (test.values[i]) result.values[i] = test.values[i] != 0 ? a.values[i] : b.values[i];
    }
    return result;
  }

  Random random_;
  Exprs leaves_;
  std::array<Setting, setting_count> settings_;
};

/// Factors of a fixed product, grouped at random.
Shape random_shape(Random& random, const Exprs& factors) {
  Shape shape{1};
  for (const Expr factor : factors) {
    if (random.between(0, 1) == 0) shape.emplace_back(1);
    shape.back() = shape.back() * factor;
  }
  return shape;
}

Exprs counters_of(const Shape& shape) {
  Exprs counters;
  for (const Expr size : shape) {
    counters.push_back(size == 1 ? 0 : counter("i" + std::to_string(counters.size()), size));
  }
  return counters;
}

TEST_CASE("simplifying keeps an expression's value, and its bounds hold") {
  for (uint64_t seed = 0; seed < 1500; ++seed) {
    CAPTURE(seed);
    Fuzzer fuzzer(seed);
    for (int depth = 1; depth <= 3; ++depth) {
      REQUIRE(fuzzer.fault_of(fuzzer.index(depth)) == "");
      REQUIRE(fuzzer.fault_of(fuzzer.condition(depth - 1)) == "");
    }
  }
}

TEST_CASE("what provably_le proves is true") {
  int proofs = 0;
  for (uint64_t seed = 0; seed < 2000; ++seed) {
    Fuzzer fuzzer(seed);
    const auto a = fuzzer.index(static_cast<int>(seed % 3));
    const auto b = fuzzer.index(1);
    if (!provably_le(a.expr, b.expr)) continue;
    ++proofs;
    CAPTURE(a.expr);
    CAPTURE(b.expr);
    for (size_t i = 0; i < Fuzzer::setting_count; ++i) {
      if (a.values[i] && b.values[i]) REQUIRE(a.values[i] <= b.values[i]);
    }
  }
  CHECK(proofs > 100);
}

TEST_CASE("a reshape of a reshape reads memory in order") {
  Random random(1);
  const Exprs free{size_named("batch"), size_named("tokens"), 12, 4, 16};
  for (int round = 0; round < 200; ++round) {
    const Exprs factors = round % 2 == 0 ? Exprs{2, 3, 4, 5, 7} : free;
    const Shape first = random_shape(random, factors);
    const Shape second = random_shape(random, factors);
    const Shape third = random_shape(random, factors);
    CAPTURE(to_text(first) + " to " + to_text(second) + " to " + to_text(third));
    const Exprs i = counters_of(third);
    REQUIRE(flatten(reshaped_indices(reshaped_indices(i, third, second), second, first), first) ==
            flatten(i, third));
  }
}

TEST_CASE("index rules") {
  const Expr n = size_named("n");
  const Expr i = counter("i", n);
  const Expr j = counter("j", 8);
  CHECK((n + 1) * (n - 1) == n * n - 1);
  CHECK((i * 8 + j) / 8 == i);
  CHECK((i * 8 + j) % 8 == j);
  CHECK((j * n + i) / n == j);
  CHECK(i / 4 * 4 + i % 4 == i);
  CHECK(i / 4 / 2 == i / 8);
  CHECK(min(i, n) == i);
  CHECK((i < n) == true);
  CHECK((i < 8).is(Op::lt));
  CHECK(affine_in(i * n + j * 3 + 1, j).value_or(Affine{}).stride == 3);
  CHECK(!affine_in(j / 2, j));
}

TEST_CASE("the largest constant is not taken for infinity in a quotient") {
  CHECK((INT64_MAX / (counter("j", 8) + 1))->bounds.low == INT64_MAX / 8);
}

TEST_CASE("float arithmetic is simplified only where no result changes") {
  const Expr x = variable("x", DType::float32);
  CHECK(x * 1 == x);
  CHECK(x / 4 == x * 0.25);
  CHECK((x / 3).is(Op::div));
  CHECK((x + 0).is(Op::add));
  CHECK((x * 0).is(Op::mul));
  CHECK((x - x).is(Op::sub));
  CHECK(eq(x, x).is(Op::eq));
  CHECK(cast(DType::float32, cast(DType::float64, x)) == x);
  CHECK(cast(DType::float32, cast(DType::float16, x)) != x);
}

TEST_CASE("substitution replaces all variables at once, in extents too") {
  const Expr n = size_named("n");
  const Expr m = size_named("m");
  CHECK(substituting({n, m}, {m, n})(n * 2 + m) == m * 2 + n);
  CHECK(substitute(counter("i", n) / 4, n, 3) == 0);
}

TEST_CASE("arithmetic on tensors of sizes becomes a formula only if that is exact") {
  const Expr n = size_named("n");
  const auto as_int64 = [](Expr value) { return as_size_formula(cast(DType::int64, value)); };
  CHECK(as_size_formula(cast(DType::int64, n) * 2 + 1) == n * 2 + 1);
  CHECK(as_int64(floor(cast(DType::float32, n) * 0.5)) == n / 2);
  CHECK(as_int64(ceil(cast(DType::float32, n) / 3)) == (n + 2) / 3);
  CHECK(evaluate(as_size_formula((cast(DType::int64, n) - 9) / 2).value_or(0), {{n, 2}}) == -3);

  CHECK(!as_int64(ceil(cast(DType::float64, n) * 0.1)));  // 0.1 is a little more than a tenth
  CHECK(!as_size_formula(cast(DType::int8, n)));
  CHECK(!as_size_formula(select(n < 3, cast(DType::uint8, 1), cast(DType::uint8, 5)) - 3 < 9));

  const Expr on_floats = select(n < 3, cast(DType::float32, 1), cast(DType::float32, 2)) < 1.5;
  CHECK(!is_size_formula(on_floats));
}

}  // namespace
}  // namespace ingot
