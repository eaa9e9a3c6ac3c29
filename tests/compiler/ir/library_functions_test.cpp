// The library functions as plain arithmetic, against the C library's long double ones.
#include "compiler/ir/expr/expansions.hpp"

#include <cmath>
#include <limits>
#include <numbers>

#include "compiler/ir/expr/elementary/functions.hpp"
#include "compiler/ir/loop/code.hpp"
#include "compiler/ir/loop/interpreter.hpp"
#include "tests/compiler/helpers.hpp"

namespace ingot {
namespace {

constexpr double promised_ulps = 4;
constexpr double infinity = std::numeric_limits<double>::infinity();

template <class T>
constexpr DType dtype_of = sizeof(T) == 4 ? DType::float32 : DType::float64;

using Expansion = Expr (*)(Expr);

Expr for_any_operand(Expr call) { return expanding_library_functions()(call); }

/// The ways to take a power.
template <class T>
std::vector<Expansion> powers_in() {
  if (dtype_of<T> == DType::float64) return {for_any_operand};
  return {for_any_operand, [](Expr call) { return elementary::pow_through_float64(call[0], call[1]); }};
}

/// `op`, expanded, on each row of `operands`.
template <class T>
std::vector<T> expanded(Op op, const std::vector<std::vector<T>>& operands, bool is_fused = true,
                        Expansion expand = for_any_operand) {
  const auto count = std::ssize(operands[0]);
  Code code;
  std::vector<Buffer> buffers;
  std::vector<Tensor> tensors;
  for (const std::vector<T>& values : operands) {
    buffers.push_back(code.buffer("x", dtype_of<T>, count, Scope::input));
    std::ranges::copy(values,
                      tensors.emplace_back(dtype_of<T>, std::vector{count}).template elements<T>().begin());
  }
  const Buffer y = code.buffer("y", dtype_of<T>, count, Scope::output);
  tensors.emplace_back(dtype_of<T>, std::vector{count});
  code.vector_loop("i", count, 1024, [&](Expr i) {
    Exprs x;
    for (const Buffer& buffer : buffers) x.push_back(buffer[i]);
    const Expr value = expand(make(op, x));
    for (auto call = Op::exp; is_library_function(call);
         call = Op{static_cast<uint8_t>(static_cast<int>(call) + 1)}) {
      REQUIRE_FALSE(value->contains(call));
    }
    code.store(y[i], is_fused ? value
                              : replacing(Op::fma, [](Expr sum) { return sum[0] * sum[1] + sum[2]; })(value));
  });
  REQUIRE(interpret(code.finish("map"), tensors));
  const auto results = tensors.back().template elements<T>();
  return {results.begin(), results.end()};
}

/// Infinite if a NaN or the sign of a zero is wrong.
template <class T>
double ulps_between(T actual, long double exact) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(exact) || std::isnan(actual)) return std::isnan(exact) && std::isnan(actual) ? 0 : infinity;
  if (std::signbit(actual) != std::signbit(exact)) return infinity;
  if (actual == static_cast<T>(exact)) return 0;
  const int exponent = std::max(std::ilogb(exact), Limits::min_exponent - 1);
  return static_cast<double>(std::ldexp(std::abs(actual - exact), Limits::digits - 1 - exponent));
}

template <class T>
void check_accuracy(Op op, const std::vector<std::vector<T>>& operands,
                    const std::function<long double(size_t)>& exact, Expansion expand = for_any_operand) {
  for (const bool is_fused : {true, false}) {
    const std::vector<T> results = expanded(op, operands, is_fused, expand);
    std::vector<double> errors;
    for (size_t i = 0; i < results.size(); ++i) errors.push_back(ulps_between(results[i], exact(i)));
    const auto worst = static_cast<size_t>(std::ranges::max_element(errors) - errors.begin());
    INFO(name_of(op), " of ", operands.front()[worst], ", ", operands.back()[worst], " gives ",
         results[worst]);
    CHECK(errors[worst] <= promised_ulps);
  }
}

template <class T>
std::vector<T> special_values() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values;
  for (const T value : {T{0}, T{0.5}, T{1}, T{2}, T{2.5}, T{3}, 1 - Limits::epsilon() / 2,
                        1 + Limits::epsilon(), 1 / Limits::epsilon() + 1, Limits::denorm_min(), Limits::min(),
                        Limits::max(), Limits::infinity(), Limits::quiet_NaN()}) {
    values.insert(values.end(), {value, -value});
  }
  return values;
}

double uniform(Random& random, double low, double high) {
  return low + (high - low) * std::ldexp(random.between(0, int64_t{1} << 53), -53);
}

/// Every exponent, and more where the functions bend, overflow or cancel.
template <class T>
std::vector<T> sweep() {
  using Limits = std::numeric_limits<T>;
  // Of all floats and of all doubles, these lie nearest to a multiple of pi / 2.
  const double nearest = sizeof(T) == 4 ? std::ldexp(16367173.0, 72) : std::ldexp(6381956970095103.0, 797);
  const double overflow = std::log(Limits::max());
  std::vector<T> values = special_values<T>();
  values.push_back(static_cast<T>(nearest));
  Random random(1);
  for (int i = 0; i < 2000; ++i) {
    const auto exponent =
        static_cast<int>(random.between(Limits::min_exponent - Limits::digits, Limits::max_exponent));
    for (const double value :
         {std::ldexp(uniform(random, -1, 1), exponent), uniform(random, -1, 1), uniform(random, -8, 8),
          uniform(random, -1.2, 1.2) * overflow, overflow + uniform(random, -1, 1),
          1 + std::ldexp(uniform(random, -1, 1), -i % 50), i * std::numbers::pi / 2}) {
      values.push_back(static_cast<T>(value));
    }
  }
  return values;
}

TEST_CASE_TEMPLATE("the library functions are as close to the C library as their header says", T, float,
                   double) {
  std::vector<std::pair<Op, long double (*)(long double)>> functions{
      {Op::expm1, expm1l}, {Op::log1p, log1pl}, {Op::sin, sinl},    {Op::cos, cosl},   {Op::tan, tanl},
      {Op::asin, asinl},   {Op::acos, acosl},   {Op::atan, atanl},  {Op::sinh, sinhl}, {Op::cosh, coshl},
      {Op::asinh, asinhl}, {Op::acosh, acoshl}, {Op::atanh, atanhl}};
  if (dtype_of<T> == DType::float64) {
    functions.insert(functions.end(), {{Op::exp, expl}, {Op::log, logl}, {Op::tanh, tanhl}, {Op::erf, erfl}});
  }
  const std::vector<T> x = sweep<T>();
  for (const auto& function : functions) {
    check_accuracy<T>(function.first, {x}, [&](size_t i) { return function.second(x[i]); });
  }
}

TEST_CASE_TEMPLATE("the quick reduction of moderate angles is as close", T, float, double) {
  std::vector<T> x = sweep<T>();
  for (int quarters = 1; quarters < 667'000; quarters += 149) {
    x.push_back(static_cast<T>(quarters * std::numbers::pi_v<long double> / 2));
  }
  std::erase_if(x, [](T angle) { return std::abs(angle) > elementary::largest_moderate_angle; });
  const Expansion quick = [](Expr call) { return elementary::of_moderate_angle(call->op, call[0]); };
  check_accuracy<T>(Op::sin, {x}, [&](size_t i) { return sinl(x[i]); }, quick);
  check_accuracy<T>(Op::cos, {x}, [&](size_t i) { return cosl(x[i]); }, quick);
  check_accuracy<T>(Op::tan, {x}, [&](size_t i) { return tanl(x[i]); }, quick);
}

TEST_CASE_TEMPLATE("pow has C's special cases, and is close up to the ends of its range", T, float, double) {
  std::vector<T> x;
  std::vector<T> y;
  for (const T base : special_values<T>()) {
    for (const T exponent : special_values<T>()) {
      x.push_back(base);
      y.push_back(exponent);
    }
  }
  Random random(2);
  for (const T base : sweep<T>()) {
    const double exponent =
        uniform(random, -1.1, 1.1) * std::numeric_limits<T>::max_exponent / std::log2(std::abs(base));
    x.push_back(base);
    y.push_back(static_cast<T>(base < 0 ? std::round(exponent) : exponent));
  }
  for (const Expansion expand : powers_in<T>())
    check_accuracy<T>(Op::pow, {x, y}, [&](size_t i) { return powl(x[i], y[i]); }, expand);
}

TEST_CASE_TEMPLATE("pow is exact where the result is a whole number that the type holds", T, float, double) {
  std::vector<T> x;
  std::vector<T> y;
  std::vector<T> powers;
  for (int base = 2; base < 3000; ++base) {
    T power = base;
    for (int exponent = 1; power < 2 / std::numeric_limits<T>::epsilon(); ++exponent, power *= base) {
      x.push_back(base);
      y.push_back(exponent);
      powers.push_back(power);
    }
  }
  for (const Expansion expand : powers_in<T>()) CHECK(expanded<T>(Op::pow, {x, y}, true, expand) == powers);
}

}  // namespace
}  // namespace ingot
