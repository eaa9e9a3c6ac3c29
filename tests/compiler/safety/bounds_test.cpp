// Proofs that accesses are in bounds.
#include "compiler/safety/bounds.hpp"

#include <fmt/core.h>

#include <array>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ir/loop/interpreter.hpp"
#include "compiler/ir/loop/kernel.hpp"
#include "compiler/ir/loop/text/parse.hpp"
#include "compiler/support/error.hpp"
#include "tests/compiler/helpers.hpp"

namespace ingot {
namespace {

Kernel kernel_with(std::string_view body) {
  Kernel kernel = parse_kernels(fmt::format(R"(kernel k {{
    size rows
    size n
    input ids: int64[4]
    output y: float32[rows * n]
    output z: int64[4]
    local small: float32[8]
    parallel row in rows {{
      {}
    }}
  }})",
                                            body))[0];
  kernel = rewritten(kernel, std::identity());  // drops a store whose mask is false
  verify(kernel);
  return kernel;
}

bool is_all_proved(const Kernel& kernel) {
  const BoundsProof proof(kernel);
  bool is_proved = true;
  for_each_statement(kernel.body, [&](const Stmt& stmt) {
    for (const Expr access : accesses_of(stmt)) is_proved = is_proved && proof.is_in_bounds(stmt, access);
  });
  return is_proved;
}

TEST_CASE("accesses are proved from extents, conditions, masks and lets") {
  for (const std::string_view body : {
           "for j in n {\n y[row * n + j] = 1\n }",
           "for j in n {\n y[j * rows + row] = 1\n }",
           "for j in n * rows {\n y[j % n * rows + j / n] = 1\n }",
           "for j in n / 4 {\n y[ramp(row * n + j * 4, 1, 4)] = 1\n }",
           "for j in (n + 7) / 8 {\n y[ramp(row * n + j * 8, 1, 8) if ramp(j * 8, 1, 8) < n] = 1\n }",
           "let inside = ramp(0, 1, 16) < 8\n small[ramp(0, 1, 16) if inside] = 1",
           "if row < 8 {\n small[row] = 1\n } else {\n small[min(row - 8, 7)] = 1\n }",
           "small[select(row < 8, row, 0)] = 1",
           "if select(row < 8, 6, 5) == 6 {\n small[row] = 1\n }",
           "small[index(ids[0 if 0 <= ids[0] & ids[0] < 8])] = 1",
           "small[row & 7] = 1",
           "let k = index(ids[0])\n if 0 <= k & k < n {\n y[row * n + k] = 1\n }",
           "if 0 <= ids[1] & ids[1] < 8 {\n small[index(ids[1])] = 1\n }",
           "small[max(min(index(z[0]), 7), 0)] = 1",
           "let k in 8 = row % 8\n small[k] = 1",
           "let d = 1\n while d < 8 {\n small[d] = 1\n d = d * 2\n }",
       }) {
    CAPTURE(body);
    CHECK(is_all_proved(kernel_with(body)));
  }
}

TEST_CASE("nothing is proved from a promise, a stale condition or arithmetic that may wrap") {
  for (const std::string_view body : {
           "y[row * n] = 1",
           "for j in (n + 7) / 8 {\n y[ramp(row * n + j * 8, 1, 8)] = 1\n }",
           "let k in 8 = row\n small[k] = 1",
           "let k = row\n if k < 8 {\n k = k + 1\n small[k] = 1\n }",
           "let k = 0\n for j in 9 {\n small[k] = 1\n k = k + 1\n }",
           "if 0 <= z[0] & z[0] < 8 {\n z[0] = 8\n small[index(z[0])] = 1\n }",
           "let k = index(ids[0])\n if 0 <= k & k * 4 < 32 {\n small[k] = 1\n }",
           "let k = index(ids[0])\n if 0 <= k & k + 1 <= 8 {\n small[k] = 1\n }",
           "if 0 <= int8(ids[0]) & int8(ids[0]) < 8 {\n small[index(ids[0])] = 1\n }",
           "if lanes_max(ramp(row, 1, 4) < 8) {\n small[ramp(row, 1, 4)] = 1\n }",
           "small[0] = select(row < 8, small[row], float32(0))",
           "small[check(row < 8, row, 1, \"too many rows\")] = 1",
       }) {
    CAPTURE(body);
    CHECK(!is_all_proved(kernel_with(body)));
  }
}

/// Writes a nest of statements around one store. Its indices are often just in bounds, or just out.
class NestWriter {
 public:
  explicit NestWriter(uint64_t seed) : random_(seed) {}

  std::string nest(int depth) {
    if (depth == 0) return store();
    const std::string name = fmt::format("v{}", depth);
    const std::string value = index(2);
    switch (random_.between(0, 6)) {
      case 0:
      case 1: {
        const std::string extent = random_.pick(std::array{"n", "rows", "4", "8", "n / 2", "n * rows"});
        names_.push_back(name);
        return fmt::format("for {} in {} {{\n{}\n}}", name, extent, nest(depth - 1));
      }
      case 2: {
        const std::string test = condition();
        const char* before = random_.between(0, 2) == 0 ? "} else {\n" : "";
        return fmt::format("if {} {{\n{}{}\n}}", test, before, nest(depth - 1));
      }
      case 3: names_.push_back(name); return fmt::format("let {} = {}\n{}", name, value, nest(depth - 1));
      case 4:
        names_.push_back(name);
        return fmt::format("let {} in 8 = {}\n{}", name, value, nest(depth - 1));
      default: {
        names_.push_back(name);
        const std::string test = condition();
        const std::string next = index(1);
        return fmt::format("let {0} = {1}\nfor round.{0} in 3 {{\nif {2} {{\n{4}\n{0} = {3}\n}}\n}}", name,
                           value, test, next, nest(depth - 1));
      }
    }
  }

 private:
  std::string index(int depth) {
    if (depth == 0 || random_.between(0, 3) == 0) {
      if (random_.between(0, 2) > 0) return random_.between(0, 1) == 0 ? names_.back() : random_.pick(names_);
      return random_.pick(std::array{"1", "2", "3", "7", "8", "n", "rows", "index(ids[0])"});
    }
    const std::string a = index(depth - 1);
    const std::string b = index(depth - 1);
    const std::string form = random_.pick(
        std::array{"({0} + {1})", "({0} - {1})", "({0} * {1})", "({0} / {1})", "({0} % {1})", "min({0}, {1})",
                   "max({0}, {1})", "({0} * n + {1})", "({0} & {1})", "select({0} < 4, {0}, {1})",
                   "select({0} < {1}, 3, 8)", "index(ids[0 if {0} < {1}])"});
    return fmt::format(fmt::runtime(form), a, b);
  }

  std::string condition() {
    const std::string value = index(1);
    const std::string limit = index(1);
    const std::string form =
        random_.pick(std::array{"{0} < {1}", "{0} == {1}", "{0} != {1}", "0 <= {0} & {0} < 8",
                                "0 <= {0} & {0} < n", "{0} < 0 | {1} <= {0}"});
    return fmt::format(fmt::runtime(form), value, limit);
  }

  std::string store() {
    const std::string offset = index(2);
    const std::string form = random_.pick(
        std::array{"small[{0}] = 1", "small[{0} if {1}] = 1", "y[{0}] = 1", "y[row * n + {0} if {1}] = 1",
                   "small[ramp({0}, 1, 4)] = 1", "y[ramp(row * n + {0}, 1, 4) if ramp({0}, 1, 4) < n] = 1"});
    return fmt::format(fmt::runtime(form), offset, condition());
  }

  Random random_;
  std::vector<std::string> names_{"row"};
};

/// By the interpreter, with the sizes as variables, so that the simplifier has no second look.
bool overruns(Kernel kernel, int64_t rows, int64_t n, int64_t id) {
  for (Buffer& buffer : kernel.buffers) buffer.extent = substituting(kernel.sizes, {rows, n})(buffer.extent);
  kernel.body = {{Stmt::Kind::let, kernel.sizes[0], rows},
                 {Stmt::Kind::let, kernel.sizes[1], n},
                 {Stmt::Kind::loop, kernel.task, {}, kernel.body}};
  kernel.task = counter("once", 1);
  Tensor ids(DType::int64, {4});
  ids.set_integer(0, id);
  try {
    interpret(kernel, {ids, Tensor(DType::float32, {rows * n}), Tensor(DType::int64, {4})});
  } catch (const Bug&) {
    return true;
  }
  return false;
}

TEST_CASE("what is proved never overruns in the interpreter") {
  constexpr std::array<int64_t, 6> ids{0, 3, 8, -1, INT64_MAX, (int64_t{1} << 62) + 1};
  int proved = 0;
  for (uint64_t seed = 0; seed < 1500; ++seed) {
    const std::string body = NestWriter(seed).nest(static_cast<int>(seed % 4) + 1);
    CAPTURE(body);
    const Kernel kernel = kernel_with(body);
    if (!is_all_proved(kernel)) continue;
    ++proved;
    for (const auto& [rows, n] : {std::pair(1, 0), {1, 1}, {2, 3}, {3, 2}, {2, 9}, {10, 1}}) {
      for (const int64_t id : ids) REQUIRE(!overruns(kernel, rows, n, id));
    }
  }
  CHECK(proved > 200);
}

}  // namespace
}  // namespace ingot
