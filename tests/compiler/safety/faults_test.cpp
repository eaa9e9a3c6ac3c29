// The refusal of overruns, races and kernels that are too large for their target.
#include "compiler/safety/faults.hpp"

#include <fmt/core.h>

#include "compiler/ir/loop/kernel.hpp"
#include "compiler/ir/loop/text/parse.hpp"
#include "compiler/safety/capacity.hpp"
#include "compiler/support/error.hpp"
#include "tests/compiler/helpers.hpp"

namespace ingot {
namespace {

/// The complaint about a kernel whose `rest` starts on line 6, if there is one.
std::string complaint(std::string_view rest, const Target& target = {}, const Exprs& requirements = {}) try {
  const std::string text = fmt::format(
      "kernel k {{\nsize n\ninput x: float32[n]\noutput y: float32[n]\noutput z: float32[100]\n{}\n}}\n}}",
      rest);
  Kernel kernel = parse_kernels(text)[0];
  kernel.source = std::make_shared<Source>("", text);
  verify(kernel);
  refuse_over_capacity(kernel, target);
  refuse_faults_at_any_size(kernel, requirements);
  return "";
} catch (const SourceError& error) {
  const std::string message = error.what();
  return message.substr(0, message.find('\n'));
}

std::string in_block(std::string_view body) {
  return complaint(fmt::format("shared s: float32[64]\nparallel i in 1 threads t in 64 {{\n{}", body));
}

TEST_CASE("a certain overrun is refused at its access") {
  CHECK(complaint("parallel i in n {\ny[i] = x[i] + x[i + 1]") ==
        R"(7:15: task 36 reads element 37 of "x", which has 37 elements (when n = 37))");
  CHECK(complaint("parallel i in 1 {\nfor j in 1000000 {\nz[j / 9999] = 1\n}")
            .starts_with(R"(8:1: task 0 writes element 100 of "z", which has 100 elements)"));
  CHECK(complaint("parallel i in n {\ny[i] = x[i - 1]").starts_with("7:8: task 0 reads element -1"));
  CHECK(complaint("parallel i in 1 {\nlet k = 0\nwhile k <= 100 {\nz[k] = 1\nk = k + 1\n}")
            .starts_with("9:1:"));
  CHECK(complaint("parallel i in 9 {\nlet k in 8 = i")
            .starts_with(R"(7:1: task 8 gives "k" the value 8, which is not in 8)"));
}

TEST_CASE("an overrun that depends on the data or the sizes is not refused") {
  for (const std::string_view rest : {
           "parallel i in n {\ny[i] = x[index(x[i])]",
           "parallel i in n {\nif x[i] < 0 {\ny[i + 1] = 0\n}",
           "parallel i in n {\nz[i] = 1",
           "parallel i in 100 {\nz[i] = x[i]",
           "parallel i in (n + 7) / 8 {\ny[ramp(i * 8, 1, 8)] = 1",
           "parallel i in 1 {\nlet k = 100\nfor j in 100000 {\nif j == 5000 {\nk = 0\n}\n}\nz[k] = 1",
       }) {
    CAPTURE(rest);
    CHECK(complaint(rest) == "");
  }
  const std::string_view for_one_size = "parallel i in 1 {\nz[(n - 200) * 100] = 1";
  CHECK(complaint(for_one_size) != "");
  CHECK(complaint(for_one_size, {}, {eq(size_named("n"), 200)}) == "");
}

TEST_CASE("a lane is known if the data that it meets cannot change it") {
  const auto storing_at = [](std::string_view place) {
    return complaint(fmt::format("parallel i in 1 {{\nfor j in 2 {{\nz[{}] = 1\n}}", place));
  };
  CHECK(storing_at("select(ramp(j, 1, 4) < 1, 100, index(x[0]))").find("element 100") != std::string::npos);
  CHECK(storing_at("select(ramp(j, 1, 4) < 1, index(x[0]) + 100, 0)") == "");
  CHECK(storing_at("100 if (j < 1) | (x[0] < 0)").find("element 100") != std::string::npos);
  CHECK(storing_at("100 if (j < 1) & (x[0] < 0)") == "");
}

TEST_CASE("tasks that race are refused") {
  CHECK(complaint("parallel i in n {\nz[0] = z[0] + x[i]") ==
        R"(7:1: tasks race: task 1 writes element 0 of "z", which task 0 writes (when n = 37))");
  CHECK(complaint("parallel i in 99 {\nlet next = z[i + 1]\nz[i] = next")
            .starts_with(R"(8:1: tasks race: task 1 writes element 1 of "z", which task 0 reads on line 7)"));
  CHECK(complaint("parallel i in 1000 {\nz[i % 100] = 1").starts_with("7:1: tasks race"));
  CHECK(complaint("parallel i in n {\ny[i] = y[i] + z[0]") == "");
  CHECK(complaint("parallel i in n {\nz[0 if i == 0] = 1") == "");
}

TEST_CASE("threads that race are refused") {
  CHECK(in_block("s[t] = 1\nz[t] = s[63 - t]").starts_with("8:1: threads race: thread 62 of task 0 writes"));
  CHECK(in_block("s[t] = 1\nbarrier\nz[t] = s[63 - t]") == "");
  CHECK(in_block("z[t % 32] = 1").starts_with("8:1: threads race"));
  const std::string_view rounds = "for j in 1000 {\ns[t] = 1\nbarrier\nz[t] = s[63 - t]\n";
  CHECK(in_block(fmt::format("{}}}", rounds)).starts_with("11:8: threads race"));
  CHECK(in_block(fmt::format("{}barrier\n}}", rounds)) == "");
  CHECK(in_block("s[t] = 1\nif z[99] < 0 {\nbarrier\n}\nz[t] = s[63 - t]") == "");
}

TEST_CASE("a barrier that only some threads reach is refused") {
  CHECK(in_block("if t < 32 {\nbarrier\n}")
            .starts_with("9:1: thread 0 of task 0 waits at this barrier, but thread 62 does not come to it"));
  CHECK(in_block("for j in t {\nbarrier\n}").starts_with("9:1: thread 1 of task 0 waits"));
  CHECK(in_block("if i == 0 {\nbarrier\n}") == "");
}

TEST_CASE("a loop cannot change its own extent") {
  CHECK(complaint("parallel i in 1 {\nlet k = 5\nfor j in k {\nk = 2\n}").starts_with("9:1: k may change"));
  CHECK(complaint("parallel i in 1 {\nfor j in index(z[0]) {\nz[j] = 2\n}")
            .starts_with("8:1: z[j] may change"));
}

TEST_CASE("a kernel must fit its target") {
  const Target cpu;
  const Target opencl{.gpu = Gpu{.api = Gpu::Api::opencl}};
  const Target volta{.gpu = Gpu{.compute_capability = 70}};
  const std::string_view shared =
      "shared a: float32[8192]\nshared b: int8[1]\nparallel i in 1 threads t in 1 {";
  CHECK(complaint(shared, cpu) == "");
  CHECK(complaint(shared, opencl)
            .ends_with(R"("b" brings a task's shared memory to 32784 bytes, but the target allows 32768)"));
  CHECK(complaint("local a: float32[20000]\nparallel i in 1 {", cpu) == "");
  CHECK(complaint("local a: float32[20000]\nparallel i in 1 {", volta).ends_with("allows 65536"));
  CHECK(complaint("local a: float32[70000]\nparallel i in 1 {", cpu).ends_with("allows 262144"));
  CHECK(complaint("parallel i in 1 threads t in 512 {", opencl) ==
        "6:1: a task has 512 threads, but the target allows 256");

  const auto shuffling = [](int threads) {
    return fmt::format("parallel i in 1 threads t in {} {{\nz[t] = shuffle(z[t], 1)", threads);
  };
  CHECK(complaint(shuffling(32), volta) == "");
  CHECK(complaint(shuffling(48), volta) == "7:1: shuffle needs a multiple of 32 threads");
  CHECK(complaint(shuffling(32), opencl) == "7:1: shuffle needs a CUDA target");
  CHECK(complaint("parallel i in 1 threads t in 32 {\nlet v = z[ramp(0, 1, 2)]\n"
                  "let w = mma(v, v, v, z[ramp(0, 1, 4)])",
                  volta) == "8:1: mma needs -arch=sm_80 or later");
}

}  // namespace
}  // namespace ingot
