// The loop IR's text form, its verifier and its vectorizer.
#include <fmt/core.h>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ir/loop/interpreter.hpp"
#include "compiler/ir/loop/kernel.hpp"
#include "compiler/ir/loop/print.hpp"
#include "compiler/ir/loop/text/parse.hpp"
#include "compiler/ir/loop/transforms.hpp"
#include "compiler/support/error.hpp"
#include "tests/compiler/helpers.hpp"

namespace ingot {
namespace {

constexpr int64_t most_elements = 24;

/// `body` starts on line 6.
Kernel kernel_of(std::string_view body) {
  return parse_kernels(fmt::format(R"(kernel k {{
    signed size n
    input x: float32[{0}]
    output y: float32[{0}]
    parallel task in 1 {{
{1}}}
}})",
                                   most_elements,
                                   body.starts_with('\n') ? lines(body) : std::string(body) + "\n"))[0];
}

/// The inverse of `kernel_of`.
std::string body_text(const Kernel& kernel) {
  const std::string text = to_text(kernel);
  const size_t start = text.find('\n', text.find("parallel"));
  return lines(text.substr(start, text.rfind("\n  }") - start));
}

/// With each loop over "i" that is not inside another statement vectorized.
std::optional<Kernel> widened(Kernel kernel, int lanes) {
  Block body;
  for (const Stmt& stmt : kernel.body) {
    const bool is_chosen = stmt.kind == Stmt::Kind::loop && stmt.target->name == "i";
    const auto block = is_chosen ? vectorized(stmt, lanes) : Block{stmt};
    if (!block) return std::nullopt;
    body.insert(body.end(), block->begin(), block->end());
  }
  kernel.body = std::move(body);
  verify(kernel);
  return kernel;
}

Kernel with_size(Kernel kernel, int64_t size) {
  Rewriter fix = substituting(kernel.sizes, {size});
  kernel.sizes.clear();
  return rewritten(std::move(kernel), std::ref(fix));
}

/// The elements of y, and then whether the checks held. Reaching outside a buffer throws.
std::vector<float> results_of(const Kernel& kernel) {
  Random random(5);
  Tensor x(DType::float32, {most_elements});
  const Tensor y(DType::float32, {most_elements});
  for (int64_t i = 0; i < most_elements; ++i) x.set_real(i, static_cast<double>(random.between(-9, 9)));
  const bool succeeded = interpret(kernel, {x, y});
  std::vector<float> results(y.elements<float>().begin(), y.elements<float>().end());
  results.push_back(succeeded ? 1 : 0);
  return results;
}

/// For each trip count, known before vectorizing or only after.
void check_vectorizes(std::string_view body, int64_t most = most_elements) {
  const Kernel kernel = kernel_of(body);
  for (const int lanes : {4, 7}) {
    for (int64_t size = -2; size <= most; ++size) {
      CAPTURE(body);
      CAPTURE(lanes);
      CAPTURE(size);
      const std::vector<float> expected = results_of(with_size(kernel, size));
      REQUIRE(results_of(widened(with_size(kernel, size), lanes).value()) == expected);
      REQUIRE(results_of(with_size(widened(kernel, lanes).value(), size)) == expected);
    }
  }
}

TEST_CASE("every kind of statement and expression reads back as it was written") {
  const std::string text = lines(R"(
    kernel `"odd \"name\"\x0a"` {
      size n.0
      signed size n.1
      input x: float16[n.0]
      output y: float32[n.0 * 2]
      scratch s: uint64[8]
      header h: index[8]
      local l: bool[4]
      parallel task in (n.0 + 7) / 8 {
        let first in n.0 = task * 8
        let v: float32x8 = float32(x[ramp(first, 1, 8) if ramp(first, 1, 8) < n.0])
        let k: index = n.1 - 3
        prefetch x[first + 64]
        while 0 < k & not(l[0]) | h[1] == -1 {
          k = k / 2
        }
        for i in 4 {
          if l[i] {
            v = select(v != v, float32(-inf), fma(v, float32(1e-07), float32(-0)))
          } else {
            s[i] = xor(shift_left(s[i], uint64(3)), uint64(18446744073709551615))
          }
        }
        v = $0 * $0 - (v - $0) where $0 = exp(v * float32(0.1) + splat(float32(nan), 8))
        y[0] = check(k <= 9, lanes_max(v), 2, "k is \"large\"")
        y[1] = bitcast_float32(int32(float64(y[0]) / float64(0.1)) % int32(-7))
      }
    })");
  const Kernel kernel = parse_kernels(text)[0];
  verify(kernel);
  CHECK(to_text(kernel) == text);
}

TEST_CASE("comments and blank lines are skipped, and expressions are simplified as they are read") {
  CHECK(body_text(kernel_of("# a comment\n\ny[(n * 8 + 3) / 8] = x[0]  # another")) == "y[n] = x[0]\n");
  CHECK(body_text(kernel_of("y[0 if 3 < 2] = 1\ny[1] = x[0]")) == "y[1] = x[0]\n");
}

TEST_CASE("a fault in the text is given with its line and column") {
  const auto check_refused = [](std::string_view body, const char* message) {
    CHECK_THROWS_WITH_AS(kernel_of(body), doctest::Contains(message), Error);
  };
  check_refused("y[0] = z", R"(6:8: "z" is not declared)");
  check_refused("y[0] = w[0]", R"(6:8: the buffer "w" is not declared)");
  check_refused("y[0 = 1", R"(6:5: expected "]", not "=")");
  check_refused("y[0] = x[0] +", "6:14: expected an expression, not the end of the line");
  check_refused("y[0] = x[0] + int8(n)", "6:13: int8 is given where float32 is needed");
  check_refused("y[0] = max(x[0])", R"~(6:16: expected ",", not ")")~");
  check_refused("y[0] = frob(x[0])", R"(6:8: "frob" is not a function of the loop IR)");
  check_refused("let v: float33 = 1", R"(6:8: expected a type, not "float33")");
  check_refused("y[0] = splat(x[0], 0)", "6:20: expected a number from 1 to");
  check_refused("y[1.5] = x[0]", "6:3: a position or size must be an index");
  check_refused("y[0] = check(true, x[0], 1, \"oh)", "6:29: a string has no end");
  check_refused("for i in x[0] {\n}", "6:10: an extent must be an index");
  check_refused("for i in 2 {\n}\ny[i] = x[0]", R"(8:3: "i" is not declared)");
  CHECK_THROWS_WITH_AS(parse_kernels("kernel k {\n"), doctest::Contains("2:1: expected a size"), Error);
}

TEST_CASE("the verifier names what is wrong") {
  const auto check_refused = [](const Kernel& kernel, const char* message) {
    CHECK_THROWS_WITH_AS(verify(kernel), doctest::Contains(message), Bug);
  };
  check_refused(kernel_of("x[0] = y[0]"), "x[0] is written, but is an input");
  check_refused(kernel_of("let v: float32x4 = x[ramp(0, 1, 8)]"), "v is given a vector of another width");
  check_refused(kernel_of("task = 0"), "task is assigned, but is no variable");
  check_refused(kernel_of("if ramp(0, 1, 4) < n {\n}"), "is not one boolean");
  // The parser gives none of these.
  const auto storing = [](Expr value) {
    Kernel kernel = kernel_of("for i in 2 {\n}\ny[0] = x[0]");
    kernel.body.back().value = value;
    return kernel;
  };
  check_refused(storing(load("x", DType::float32, counter("i", 2))), "i is used where it is not declared");
  check_refused(storing(load("x", DType::float32, size_named("n"))), "n is used where it is not declared");
  check_refused(storing(int64_t{1}), "y[0] is given a value of another type");
  check_refused(storing(load("x", DType::float32, 0, 1)), "has an operand of the wrong type");
  check_refused(storing(load("w", DType::float32, 0)), "is in a buffer that is not declared");
  check_refused(storing(cast(DType::float32, load("x", DType::int32, 0))), "another type than its buffer");
  check_refused(storing(element(0, DType::float32, {})), "belongs in a graph's definitions");
}

TEST_CASE("a fixed tail takes a narrower vector") {
  CHECK(body_text(widened(kernel_of("for i in 11 {\ny[i] = x[i * 2] + x[0]\n}"), 4).value()) == lines(R"(
    for i in 2 {
      y[ramp(i * 4, 1, 4)] = x[ramp(i * 8, 2, 4)] + x[0]
    }
    y[ramp(8, 1, 3)] = x[ramp(16, 2, 3)] + x[0])"));
}

TEST_CASE("a free tail is masked") {
  CHECK(body_text(widened(kernel_of("for i in n {\ny[i] = x[i]\n}"), 4).value()) == lines(R"(
    for i in n / 4 {
      y[ramp(i * 4, 1, 4)] = x[ramp(i * 4, 1, 4)]
    }
    if 0 < n % 4 & 0 <= n {
      y[ramp(n / 4 * 4, 1, 4) if ramp(0, 1, 4) < n % 4] = x[ramp(n / 4 * 4, 1, 4) if ramp(0, 1, 4) < n % 4]
    })"));
}

TEST_CASE("a branch on which lanes differ becomes masks") {
  const Kernel kernel = kernel_of(R"(
    for i in 4 {
      if x[i] < float32(0) {
        y[i] = x[0]
      }
    })");
  CHECK(body_text(widened(kernel, 4).value()) == lines(R"(
    let i.lane.taken0: boolx4 = x[ramp(0, 1, 4)] < float32(0)
    if lanes_max(i.lane.taken0) {
      y[ramp(0, 1, 4) if i.lane.taken0] = x[0 if i.lane.taken0]
    })"));
}

TEST_CASE("vectors compute what scalars do") {
  check_vectorizes("for i in n {\ny[i] = x[i] * x[n - 1 - i] + x[i / 3] + float32(i)\n}");
  check_vectorizes("for i in n {\ny[i * 2] = x[i - 1 if 0 < i]\n}", most_elements / 2);
  check_vectorizes("for i in n {\ny[i] = check(i < 13, x[index(abs(x[i]))], 1, \"too far\")\n}");
  check_vectorizes(R"(
    for i in n {
      let v: float32 = x[i]
      if v < float32(0) {
        v = neg(v)
        if i % 2 == 0 {
          y[i] = v
        }
      } else {
        v = v + float32(1)
      }
      if n < 9 {
        y[i] = y[i] + v
      }
    })");
  check_vectorizes(R"(
    for i in n {
      let row in 6 = i / 4
      let total: float32 = float32(0)
      for r in 4 {
        total = total + x[row * 4 + r]
      }
      y[i] = total
    })");
}

TEST_CASE("the lanes past the end leave an accumulator as it was") {
  const Kernel kernel = kernel_of(R"(
    let total: float32x4 = float32(1)
    for i in n {
      total = total + x[i] + float32(100)
    }
    y[0] = lanes_add(total))");
  const Kernel scalar = kernel_of("y[0] = float32(4)\nfor r in n {\ny[0] = y[0] + x[r] + float32(100)\n}");
  for (int64_t size = 0; size < 10; ++size) {
    CAPTURE(size);
    const std::vector<float> expected = results_of(with_size(scalar, size));
    CHECK(results_of(widened(with_size(kernel, size), 4).value()) == expected);
    CHECK(results_of(with_size(widened(kernel, 4).value(), size)) == expected);
  }
}

TEST_CASE("loops whose lanes cannot keep in step stay scalar") {
  CHECK(!widened(kernel_of("for i in 8 {\nfor r in i {\ny[i] = x[r]\n}\n}"), 4));
  CHECK(!widened(kernel_of("for i in 8 {\nwhile y[i] < x[i] {\ny[i] = y[i] + float32(1)\n}\n}"), 4));
  CHECK(!widened(kernel_of("let total: float32 = x[0]\nfor i in 8 {\ntotal = total + x[i]\n}"), 4));
}

TEST_CASE("rewriting drops the statements that it leaves dead") {
  const Kernel kernel = kernel_of(R"(
    for i in n {
      y[i] = x[i]
    }
    y[1 if 0 < n] = x[1]
    if n == 0 {
      y[2] = x[2]
    } else {
      y[3] = x[3]
    })");
  CHECK(body_text(with_size(kernel, 0)) == "y[2] = x[2]\n");
}

}  // namespace
}  // namespace ingot
