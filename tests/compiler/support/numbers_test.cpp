// What operations mean on single values, and how close the generated code's functions come to that.
#include <cmath>
#include <limits>

#include "compiler/ir/expr/expansions.hpp"
#include "compiler/ir/loop/code.hpp"
#include "compiler/ir/loop/interpreter.hpp"
#include "tests/compiler/helpers.hpp"

namespace ingot {
namespace {

using Limits = std::numeric_limits<float>;
constexpr float infinity = Limits::infinity();

Expr int8(int64_t value) { return cast(DType::int8, value); }
Expr int64(int64_t value) { return cast(DType::int64, value); }
Expr float32(double value) { return cast(DType::float32, value); }
bool is_nan(Expr constant) { return std::isnan(constant->payload.real()); }

Tensor mapped(const Tensor& input, const std::function<Expr(Expr)>& function) {
  Code code;
  const Buffer x = code.buffer("x", input.dtype(), input.size(), Scope::input);
  const Buffer y = code.buffer("y", function(x[0]).dtype(), input.size(), Scope::output);
  code.vector_loop("i", input.size(), 1024, [&](Expr i) { code.store(y[i], function(x[i])); });
  Tensor output(y.dtype, input.shape());
  REQUIRE(interpret(code.finish("map"), {input, output}));
  return output;
}

Tensor floats(const std::vector<float>& values) {
  Tensor tensor(DType::float32, {std::ssize(values)});
  std::ranges::copy(values, tensor.elements<float>().begin());
  return tensor;
}

/// Floats of every exponent, more of them where the functions bend, and the special ones.
std::vector<float> sweep() {
  std::vector<float> values{0.0F,
                            -0.0F,
                            1.0F,
                            infinity,
                            -infinity,
                            Limits::quiet_NaN(),
                            Limits::denorm_min(),
                            Limits::min(),
                            Limits::max(),
                            Limits::lowest(),
                            88.72F,
                            88.73F,
                            -103.9F,
                            -104.0F};
  for (uint64_t bits = 0; bits <= UINT32_MAX; bits += 65537) {
    values.push_back(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  }
  for (int step = -40000; step < 40000; ++step) values.push_back(static_cast<float>(step) / 3989);
  return values;
}

/// The worst relative error, with multiply-adds fused and not. Results under `smallest` count as that large.
double worst_error(const std::function<Expr(Expr)>& function, double (*exact)(double),
                   double smallest = Limits::min()) {
  const std::vector<float> inputs = sweep();
  double worst = 0;
  for (const bool is_fused : {true, false}) {
    const Tensor outputs = mapped(floats(inputs), [&](Expr x) {
      const Expr approximation = approximating_functions()(function(x));
      if (is_fused) return approximation;
      return replacing(Op::fma, [](Expr sum) { return sum[0] * sum[1] + sum[2]; })(approximation);
    });
    for (size_t i = 0; i < inputs.size(); ++i) {
      const double wanted = exact(inputs[i]);
      const float actual = outputs.elements<float>()[i];
      if (std::isnan(wanted) ? std::isnan(actual) : actual == static_cast<float>(wanted)) continue;
      const double error = std::abs(actual - wanted) / std::max(std::abs(wanted), smallest);
      worst = std::max(worst, std::isnan(error) ? double{infinity} : error);
    }
  }
  return worst;
}

TEST_CASE("integers wrap, and no division traps") {
  CHECK(int8(127) + 1 == int8(-128));
  CHECK(abs(int8(-128)) == int8(-128));
  CHECK(cast(DType::uint8, 3) - 5 == cast(DType::uint8, 254));
  CHECK(int64(INT64_MIN) / -1 == int64(INT64_MIN));
  CHECK(int64(INT64_MIN) % -1 == int64(0));
  CHECK(int64(7) / 0 == int64(0));
  CHECK(int64(7) % 0 == int64(0));
  CHECK((cast(DType::uint64, -1) > 1) == true);
}

TEST_CASE("integers divide toward zero, and indices downward") {
  CHECK(int64(-7) / 2 == int64(-3));
  CHECK(int64(-7) % 2 == int64(-1));
  CHECK(Expr(-7) / 2 == -4);
  CHECK(Expr(-7) % 2 == 1);
  CHECK(Expr(7) % -2 == -1);
}

TEST_CASE("a shift by the width or more leaves no bit") {
  CHECK((int8(1) << 8) == int8(0));
  CHECK((int8(-128) >> 100) == int8(-1));
  CHECK((cast(DType::uint64, -1) >> 64) == cast(DType::uint64, 0));
}

TEST_CASE("floats round at each step, and keep NaN") {
  const Expr nan = float32(Limits::quiet_NaN());
  CHECK(float32(0x1p24) + 1 == float32(0x1p24));
  CHECK(round(float32(2.5)) == float32(2));
  CHECK(round(float32(-0.5)) == float32(-0.0));
  CHECK(float32(-7) % 2 == float32(-1));
  CHECK(is_nan(min(nan, 1)));
  CHECK(is_nan(max(1, nan)));
  CHECK(ne(nan, nan) == true);
  CHECK((nan <= nan) == false);
}

TEST_CASE("conversions") {
  CHECK(cast(DType::int32, float32(-2.9)) == cast(DType::int32, -2));
  CHECK(cast(DType::uint8, float32(257)) == cast(DType::uint8, 1));
  CHECK(cast(DType::boolean, float32(Limits::quiet_NaN())) == true);
  CHECK(cast(DType::boolean, int64(256)) == true);
  CHECK(cast(DType::float32, cast(DType::uint64, -1)) == float32(0x1p64));
  // By way of a double this would round twice, and down.
  CHECK(cast(DType::float32, int64((1LL << 60) + (1LL << 36) + 1)) == float32(0x1p60 + 0x1p37));
  CHECK(bitcast(DType::uint16, cast(DType::float16, -2.0)) == cast(DType::uint16, 0xc000));
}

TEST_CASE("the approximations are as close to the C library as their header says") {
  constexpr double promised = 5e-7;
  CHECK(worst_error([](Expr x) { return exp(x); }, std::exp) < promised);
  CHECK(worst_error([](Expr x) { return log(x); }, std::log) < promised);
  CHECK(worst_error([](Expr x) { return tanh(x); }, std::tanh) < promised);
  CHECK(worst_error([](Expr x) { return erf(x); }, std::erf) < promised);

  // These may give 0 for a subnormal result.
  constexpr double smallest = Limits::min() / promised;
  CHECK(worst_error([](Expr x) { return exp(min(x, 0)); }, [](double x) { return std::exp(x > 0 ? 0 : x); },
                    smallest) < promised);
  CHECK(worst_error([](Expr x) { return 1 / (1 + exp(x)); }, [](double x) { return 1 / (1 + std::exp(x)); },
                    smallest) < promised);
}

TEST_CASE("the approximations saturate exactly") {
  const auto at = [](float x, Op op) {
    return mapped(floats({x}), [&](Expr value) { return approximating_functions()(make(op, {value})); })
        .real_at(0);
  };
  CHECK(at(-infinity, Op::exp) == 0);
  CHECK(at(0, Op::exp) == 1);
  CHECK(at(1, Op::log) == 0);
  CHECK(at(20, Op::tanh) == 1);
  CHECK(at(-infinity, Op::erf) == -1);
  CHECK(std::signbit(at(-0.0F, Op::tanh)));
}

TEST_CASE("the expanded 16-bit conversions agree with the compiler's own") {
  for (const DType half : {DType::float16, DType::bfloat16}) {
    CAPTURE(name_of(half));
    const auto widen = half == DType::float16 ? from_float16 : from_bfloat16;
    const auto narrow = half == DType::float16 ? to_float16 : to_bfloat16;
    const auto are_same = [](float a, float b) {
      return std::isnan(a) ? std::isnan(b) : std::bit_cast<uint32_t>(a) == std::bit_cast<uint32_t>(b);
    };

    Tensor all(DType::uint16, {1 << 16});
    for (int64_t bits = 0; bits < all.size(); ++bits) all.set_integer(bits, bits);
    const Tensor widened = mapped(all, [&](Expr bits) {
      return expanding_half_conversions(true)(cast(DType::float32, bitcast(half, bits)));
    });
    int faults = 0;
    std::vector<float> singles = sweep();
    for (const uint16_t bits : all.elements<uint16_t>()) {
      faults += are_same(widened.elements<float>()[bits], widen(bits)) ? 0 : 1;
      const float tie = widen(bits) / 2 + widen(bits + 1) / 2;
      singles.insert(singles.end(), {std::nextafter(tie, 0.0F), tie, std::nextafter(tie, 2 * tie)});
    }
    singles.insert(singles.end(), {65519.996F, 65520.0F});

    const Tensor narrowed = mapped(floats(singles), [&](Expr x) {
      return bitcast(DType::uint16, expanding_half_conversions(true)(cast(half, x)));
    });
    for (size_t i = 0; i < singles.size(); ++i) {
      faults += are_same(widen(narrowed.elements<uint16_t>()[i]), widen(narrow(singles[i]))) ? 0 : 1;
    }
    CHECK(faults == 0);
  }
}

}  // namespace
}  // namespace ingot
