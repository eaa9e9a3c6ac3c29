// What CPU code has in place of the C library's math. tests/e2e/standalone/test_math.py runs it.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <sstream>
#include <string>
#include <type_traits>
#include <vector>

#include "compiler/codegen/cpu/subroutines.hpp"
#include "compiler/codegen/machine.hpp"
#include "compiler/codegen/objects.hpp"
#include "compiler/ir/loop/code.hpp"
#include "compiler/ir/loop/interpreter.hpp"
#include "tests/compiler/helpers.hpp"

namespace ingot {
namespace {

/// Every operation on floats, and every conversion of them.
Kernel all_of_math(int lanes) {
  Code code;
  const auto place = [&](DType dtype, Scope scope) {
    return code.buffer("x", dtype, lanes, scope)[ramp(0, 1, lanes)];
  };
  const auto keep = [&](Expr value) { code.store(place(value.dtype(), Scope::output), value); };
  for (const DType dtype : {DType::float32, DType::float64}) {
    const Expr x = place(dtype, Scope::input);
    const Expr y = place(dtype, Scope::input);
    for (const Op op : {Op::div, Op::mod, Op::min, Op::max, Op::pow}) keep(make(op, {x, y}));
    for (auto op = static_cast<uint8_t>(Op::sqrt); Op{op} < Op::pow; ++op) keep(make(Op{op}, {x}));
    keep(fma(x, x, y));
    for (const DType other : {DType::float16, DType::bfloat16, DType::int32, DType::int64, DType::uint64}) {
      keep(cast(other, round(x)));
      keep(cast(dtype, place(other, Scope::input)));
    }
  }
  return code.finish("math");
}

/// The functions that the code calls, but for its own and those of Arm's run-time ABI.
std::string foreign_calls(const std::string& assembly) {
  std::string names;
  std::istringstream words(assembly);
  for (std::string word, callee; words >> word;) {
    if (word != "call" && word != "bl" && word != "b") continue;
    words >> callee;
    if (!callee.starts_with("ingot") && !callee.starts_with(".L") && !callee.starts_with("__aeabi_"))
      names += callee + " ";
  }
  return names;
}

TEST_CASE("code for a machine with no C library calls none") {
  struct Case {
    std::string flags;
    int lanes;
  };
  for (const Case& each : {Case{"-mtriple=wasm32", 1}, Case{"-mtriple=wasm32", 4},
                           Case{"-mtriple=thumbv7em-none-eabihf -mcpu=cortex-m4", 1},
                           Case{"-mtriple=thumbv7em-none-eabihf -mcpu=cortex-m7", 1},
                           Case{"-mtriple=thumbv7em-none-eabihf -mcpu=cortex-m7 -mattr=-fp64", 1},
                           Case{"-mtriple=thumbv7em-none-eabi -mattr=-fpregs", 1}}) {
    INFO(each.flags, " with ", each.lanes, " lanes");
    const Module module{.targets = parse_targets("llvm " + each.flags),
                        .kernel_sets = {{.kernels = {all_of_math(each.lanes)}, .is_brief = {false}}}};
    const std::string assembly = compile_objects(module, {.keeps_assembly = true}).assembly;
    CHECK(assembly.find("\tingot.mod.float64") != std::string::npos);
    CHECK(foreign_calls(assembly) == "");
  }
}

TEST_CASE_TEMPLATE("the square root in integers has the bits of the C library's", T, float, double) {
  using Limits = std::numeric_limits<T>;
  using Bits = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;
  constexpr DType dtype = sizeof(T) == 4 ? DType::float32 : DType::float64;
  std::vector<T> x;
  for (const T value :
       {T{0}, T{1}, T{9}, 1 + Limits::epsilon(), 4 - 2 * Limits::epsilon(), Limits::denorm_min(),
        Limits::min(), Limits::max(), Limits::infinity(), Limits::quiet_NaN()}) {
    x.insert(x.end(), {value, -value});
  }
  Random random(1);
  for (int i = 0; i < 500; ++i) {
    const auto bits = static_cast<Bits>(random.between(0, std::bit_cast<Bits>(Limits::max())));
    x.insert(x.end(), {std::bit_cast<T>(bits), std::bit_cast<T>(bits >> (i % Limits::digits))});
  }
  std::vector<Tensor> tensors;
  tensors.emplace_back(dtype, std::vector<int64_t>{std::ssize(x)});
  tensors.emplace_back(dtype, std::vector<int64_t>{std::ssize(x)});
  std::ranges::copy(x, tensors[0].template elements<T>().begin());
  REQUIRE(interpret(subroutine_for(Op::sqrt, dtype, static_cast<int>(x.size())), tensors));
  for (size_t i = 0; i < x.size(); ++i) {
    const T actual = tensors[1].template elements<T>()[i];
    const T expected = std::sqrt(x[i]);
    INFO("of ", x[i]);
    CHECK((std::isnan(expected) ? std::isnan(actual)
                                : std::bit_cast<Bits>(actual) == std::bit_cast<Bits>(expected)));
  }
}

}  // namespace
}  // namespace ingot
