#include <fmt/core.h>

#include <string>
#include <vector>

#include "compiler/codegen/cpu/short_strides.hpp"
#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ir/loop/interpreter.hpp"
#include "compiler/ir/loop/text/parse.hpp"
#include "compiler/ir/loop/transforms.hpp"
#include "tests/compiler/helpers.hpp"

namespace ingot {
namespace {

constexpr int64_t elements = 700;

Kernel kernel_of(std::string_view type, std::string_view body) {
  constexpr auto text =
      "kernel k {{\n input x: {0}[{1}]\n output y: {0}[{1}]\n parallel task in 1 {{\n{2}\n}}\n}}";
  return parse_kernels(fmt::format(text, type, elements, body)).front();
}

/// The interpreter also refuses an access outside a buffer.
std::vector<std::byte> result_of(const Kernel& kernel) {
  verify(kernel);
  const DType dtype = kernel.buffers[0].dtype;
  Tensor x(dtype, {elements});
  const Tensor y(dtype, {elements});
  for (int64_t i = 0; i < elements; ++i) write_scalar(x, i, cast(dtype, i + 1)->payload);
  interpret(kernel, {x, y});
  return {y.bytes().begin(), y.bytes().end()};
}

bool is_contiguous(const Kernel& kernel) {
  bool holds = true;
  rewritten(kernel, [&](Expr expr) {
    for_each(Op::load, expr, [&](Expr place) { holds = holds && place[0].is(Op::ramp) && place[0][1] == 1; });
    return expr;
  });
  return holds;
}

TEST_CASE("strided vectors that lie side by side become contiguous ones") {
  struct Records {
    int fields;
    int stride;
  };
  for (const std::string_view type : {"int16", "float32"}) {
    for (const int lanes : {2, 4, 16}) {
      for (const auto [fields, stride] :
           {Records{2, 2}, {3, 3}, {4, 4}, {7, 7}, {16, 16}, {6, 9}, {16, 19}}) {
        std::string body;
        for (int i = 0; i < fields; ++i) {
          body += fmt::format("y[ramp({}, {}, {})] = x[ramp({}, {}, {})]\n", i, stride, lanes, 5 + fields - i,
                              stride, lanes);
        }
        CAPTURE(body);
        Kernel kernel = kernel_of(type, body);
        const auto expected = result_of(kernel);
        group_strided_accesses(kernel.body);
        CHECK(is_contiguous(kernel));
        CHECK(result_of(kernel) == expected);
      }
    }
  }
}

TEST_CASE("strided vectors keep their order where one may see another") {
  for (const std::string_view body :
       {"y[ramp(0, 2, 4)] = x[0]\n y[ramp(8, 1, 4)] = y[ramp(0, 1, 4)]\n y[ramp(1, 2, 4)] = x[1]",
        "y[ramp(0, 2, 4)] = x[0]\n y[2] = x[5]\n y[ramp(1, 2, 4)] = x[1]",
        "let i = 0\n y[ramp(0, 1, 4)] = x[ramp(i, 2, 4)]\n i = 9\n y[ramp(4, 1, 4)] = x[ramp(i + 1, 2, "
        "4)]"}) {
    CAPTURE(body);
    Kernel kernel = kernel_of("float32", body);
    const auto expected = result_of(kernel);
    group_strided_accesses(kernel.body);
    CHECK(result_of(kernel) == expected);
  }
}

TEST_CASE("short strides become contiguous, and reach no further than their lanes") {
  for (const std::string_view body :
       {"y[ramp(0, 1, 8)] = x[ramp(678, 3, 8)]", "y[ramp(699, -1, 8)] = x[ramp(14, -2, 8)]",
        "y[ramp(685, 2, 8)] = x[ramp(0, 1, 8) / 2 + 696]",
        "y[ramp(0, 1, 8)] = x[ramp(-2, 2, 8) if 0 < ramp(0, 1, 8)]",
        "let n = 3\n y[ramp(695, 2, 8) if ramp(0, 1, 8) < n] = x[ramp(693, 3, 8) if ramp(0, 1, 8) < n]"}) {
    CAPTURE(body);
    Kernel kernel = kernel_of("float32", body);
    const auto expected = result_of(kernel);
    kernel.body = with_short_strides_shuffled(kernel.body, {.features = {"avx", "avx512bw"}});
    CHECK(is_contiguous(kernel));
    CHECK(result_of(kernel) == expected);
  }
}

}  // namespace
}  // namespace ingot
