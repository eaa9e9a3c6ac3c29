#include "compiler/ir/loop/transforms.hpp"

#include <fmt/core.h>

#include "compiler/ir/loop/interpreter.hpp"
#include "compiler/ir/loop/kernel.hpp"
#include "compiler/ir/loop/print.hpp"
#include "compiler/ir/loop/text/parse.hpp"
#include "tests/compiler/helpers.hpp"

namespace ingot {
namespace {

constexpr int64_t elements = 64;

/// `body` is that of a loop of `r` over `rows` rows of four.
Kernel kernel_of(int rows, std::string_view body) {
  return parse_kernels(fmt::format(R"(kernel k {{
    input x: float32[64]
    output y: float32[64]
    parallel task in 2 {{
      for r in {} {{
        let row in 16 = task * 8 + r
        let v: float32x4 = x[ramp(row * 4, 1, 4)]
        {}
      }}
    }}
  }})",
                                   rows, body))
      .front();
}

std::vector<float> result_of(const Kernel& kernel) {
  verify(kernel);
  const Tensor x(DType::float32, {elements});
  const Tensor y(DType::float32, {elements});
  for (int64_t i = 0; i < elements; ++i) x.elements<float>()[i] = static_cast<float>(i - 30) / 16;
  interpret(kernel, {x, y});
  return {y.elements<float>().begin(), y.elements<float>().end()};
}

TEST_CASE("interleaved iterations give the same results, however many are left over") {
  for (const std::string_view body :
       {"y[ramp(row * 4, 1, 4)] = exp(v) * x[ramp(0, 1, 4)] + x[row]",
        "y[ramp(row * 4, 1, 4)] = exp(v) * x[r / 2]",
        "let e: float32x4 = exp(v)\n y[ramp(row * 4, 1, 4)] = e / lanes_add(e)",
        "let e: float32x4 = tanh(v)\n if r < 3 {\n y[ramp(row * 4, 1, 4)] = select(v < e, e, v)\n }",
        "if task == 0 {\n y[ramp(row * 4, 1, 4)] = erf(v)\n } else {\n y[ramp(row * 4, 1, 4)] = v\n }",
        "y[ramp(row * 2, 1, 4)] = exp(v)"}) {
    for (const int rows : {2, 3, 4, 7}) {
      CAPTURE(body);
      CAPTURE(rows);
      Kernel kernel = kernel_of(rows, body);
      const std::vector<float> expected = result_of(kernel);
      REQUIRE(interleave_long_chains(kernel.body, 16));
      CHECK(result_of(kernel) == expected);
      CHECK(result_of(parse_kernels(to_text(kernel)).front()) == expected);
    }
  }
}

TEST_CASE("a loop is left alone if it is short work, or if one iteration can see another") {
  for (const std::string_view body :
       {"y[ramp(row * 4, 1, 4)] = v + v", "y[ramp(row * 4, 1, 4)] = exp(v) + y[ramp(0, 1, 4)]",
        "y[ramp(row * 4, 1, 4)] = exp(v)\n y[ramp(row * 2, 1, 4)] = v",
        "v = exp(v)\n y[ramp(row * 4, 1, 4)] = v"}) {
    CAPTURE(body);
    Kernel kernel = kernel_of(4, body);
    CHECK_FALSE(interleave_long_chains(kernel.body, 16));
  }
}

}  // namespace
}  // namespace ingot
