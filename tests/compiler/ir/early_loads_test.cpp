#include <fmt/core.h>

#include <string>
#include <string_view>

#include "compiler/ir/loop/print.hpp"
#include "compiler/ir/loop/text/parse.hpp"
#include "compiler/ir/loop/transforms.hpp"
#include "tests/compiler/helpers.hpp"

namespace ingot {
namespace {

Kernel kernel_of(std::string_view body) {
  return parse_kernels(fmt::format(R"(kernel k {{
    input x: float32[100]
    input where: int32[100]
    output y: float32[200]
    parallel task in 1 threads t in 64 {{
      {}
    }}
  }})",
                                   body))
      .front();
}

std::string hoisted(std::string_view body) {
  const Kernel kernel = with_loads_early(kernel_of(body));
  verify(kernel);
  return to_text(kernel);
}

TEST_CASE("a load passes stores and barriers, and takes the conditions around it along") {
  CHECK(hoisted(R"(y[t] = x[t]
                   barrier
                   if t < 36 {
                     let i in 100 = t + 64
                     y[i] = x[i] + x[i]
                   })") == to_text(kernel_of(R"(let early.0 = x[t]
                                                let early.1 = x[t + 64 if t < 36]
                                                y[t] = early.0
                                                barrier
                                                if t < 36 {
                                                  let i in 100 = t + 64
                                                  y[i] = early.1 + early.1
                                                })")));
}

TEST_CASE("a load stays if what it reads, or whether, may change on the way") {
  const auto stays = [](std::string_view body) {
    const std::string text = hoisted(fmt::format("y[t + 100] = float32(where[t])\n{}", body));
    return text.find("early.1") == std::string::npos;
  };
  CHECK(!stays("y[t] = x[t]"));
  CHECK(stays("y[t] = y[t + 100]"));
  CHECK(stays("let i = 0\ni = t\ny[t] = x[i]"));
  CHECK(stays("let i = index(y[t + 100])\ny[t] = x[i]"));
  const std::string guarded = hoisted("y[t] = x[t]\nif y[t] < 0 {\ny[t] = x[t + 1]\n}");
  CHECK(guarded.find("x[t + 1]") > guarded.find("if y[t]"));
}

}  // namespace
}  // namespace ingot
