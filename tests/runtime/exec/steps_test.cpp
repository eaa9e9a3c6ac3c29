#include <array>
#include <cfenv>
#include <limits>
#include <numeric>

#include "runtime/plan/size_function.hpp"
#include "tests/runtime/fixture/pair.hpp"
#include "tests/runtime/floats.hpp"

namespace ingot::testing {
namespace {

std::optional<int64_t> compute(std::string_view name, const Sizes& values) {
  std::vector<uint32_t> arguments(values.size());
  std::iota(arguments.begin(), arguments.end(), 0);
  const std::optional<runtime::SizeFunction> function = runtime::parse_size_function(name, values.size());
  return function ? runtime::evaluate(*function, arguments, values) : std::nullopt;
}

}  // namespace

TEST_CASE("size functions") {
  CHECK(compute("copy", {5}) == 5);
  CHECK(compute("add", {1, 2, 3}) == 6);
  CHECK(compute("mul", {2, 3, 4}) == 24);
  CHECK(compute("min", {4, -2, 3}) == -2);
  CHECK(compute("max", {4, -2, 9}) == 9);
  CHECK(compute("div", {-7, 2}) == -4);
  CHECK(compute("div", {-6, 2}) == -3);
  CHECK(compute("mod", {-7, 2}) == 1);
  CHECK(compute("mod", {7, -2}) == -1);
  CHECK(compute("div", {7, 0}) == 0);
  CHECK(compute("mod", {7, 0}) == 0);
  CHECK(compute("mod", {INT64_MIN, -1}) == 0);
  CHECK(compute("eq", {2, 2}) == 1);
  CHECK(compute("ne", {2, 2}) == 0);
  CHECK(compute("lt", {2, 2}) == 0);
  CHECK(compute("le", {2, 2}) == 1);
  CHECK(compute("and", {2, 4}) == 1);
  CHECK(compute("or", {0, 4}) == 1);
  CHECK(compute("not", {3}) == 0);
  CHECK(compute("select", {0, 5, 6}) == 6);
  CHECK_FALSE(compute("add", {INT64_MAX, 1}));
  CHECK_FALSE(compute("div", {INT64_MIN, -1}));
}

TEST_CASE("a failed check fills in its values, and fails again on the same shapes") {
  Context context{Model(Pair({R"({
    "sizes": ["n", "elements", "fits"],
    "shapes": [{"op": "size", "to": "fits", "fn": "lt", "args": ["n", 3]},
               {"op": "check", "condition": "fits", "message": "node \"a{}\": {} is not below {}", "values": ["n", 3]},
               {"op": "size", "to": "elements", "fn": "mul", "args": ["n", 4]}]
  })"})
                            .graph())};
  CHECK_FAILS(context.run({rows(5).view()}), R"(node "a{}": 5 is not below 3)");
  CHECK_FAILS(context.run({rows(5).view()}), "5 is not below 3");
  CHECK(values_of(context.run({rows(2).view()})[0]).back() == 4);
}

TEST_CASE("each run draws new keys, and seeding starts them again") {
  // A check that always fails shows the keys in its message.
  Context context{Model(Pair({R"({
    "sizes": ["n", "elements", "shared", "own"],
    "steps": [{"op": "draw", "to": "shared"}, {"op": "draw", "to": "own", "seed": 1},
              {"op": "check", "condition": 0, "message": "{} {}", "values": ["shared", "own"]}]
  })"})
                            .graph())};
  const auto draw = [&] {
    const std::string keys = failure_of([&] { context.run({rows(1).view()}); });
    return std::pair(std::stoll(keys), std::stoll(keys.substr(keys.find(' '))));
  };
  context.seed(1);
  const auto first = draw();
  const auto second = draw();
  CHECK(first.first != first.second);
  CHECK(first.first != second.first);
  CHECK(first.second != second.second);
  context.seed(1);
  CHECK(draw() == first);
  context.seed(2);
  const auto other = draw();
  CHECK(other.first != first.first);
  CHECK(other.second == first.second);
}

TEST_CASE("sizes that overflow or exceed memory are errors") {
  Context context{Model(Pair({R"({"steps": [
    {"op": "size", "to": "elements", "fn": "mul", "args": ["n", 4611686018427387904]},
    {"op": "alloc", "buffer": 4, "bytes": "elements", "keep": false}]
  })"})
                            .graph())};
  CHECK_FAILS(context.run({rows(2).view()}), R"("elements" overflows)");
  CHECK_FAILS(context.run({rows(1).view()}), "out of memory");
  CHECK_NOTHROW(context.run({rows(0).view()}));
}

TEST_CASE("a kernel's error comes back from whichever thread met it") {
  Context context(Model(Pair({R"({"steps": [
    {"op": "call", "kernel": 1, "buffers": [0, 1], "tasks": "elements", "errors": ["node \"root\": negative"]}]
  })"})
                            .graph()),
                  3);
  Floats x = rows(10000);
  x.values.back() = -1;
  CHECK_FAILS(context.run({x.view()}), R"(node "root": negative)");
  x.values.back() = 1;
  CHECK(values_of(context.run({x.view()})[0]) == x.values);
}

TEST_CASE("a loop appends to a block that keeps its content as it grows") {
  // y = the first row of x, n times over; scaled on every odd iteration.
  Context context{Model(Pair({R"({
    "sizes": ["n", "elements", "i", "more", "odd", "offset", "bytes"],
    "steps": [
      {"op": "size", "to": "i", "fn": "copy", "args": [0]},
      {"op": "size", "to": "bytes", "fn": "copy", "args": [0]},
      {"op": "size", "to": "more", "fn": "lt", "args": ["i", "n"]},
      {"op": "loop", "condition": "more", "body": [
        {"op": "size", "to": "odd", "fn": "mod", "args": ["i", 2]},
        {"op": "if", "condition": "odd",
         "then": [{"op": "call", "kernel": 0, "buffers": [0, 2, 3], "tasks": 4}],
         "else": [{"op": "copy", "from": 0, "to": 3, "bytes": 16, "to_offset": 0}]},
        {"op": "size", "to": "offset", "fn": "copy", "args": ["bytes"]},
        {"op": "size", "to": "bytes", "fn": "add", "args": ["bytes", 16]},
        {"op": "alloc", "buffer": 4, "bytes": "bytes", "keep": true},
        {"op": "copy", "from": 3, "to": 4, "bytes": 16, "to_offset": "offset"},
        {"op": "size", "to": "i", "fn": "add", "args": ["i", 1]},
        {"op": "size", "to": "more", "fn": "lt", "args": ["i", "n"]}]},
      {"op": "copy", "from": 4, "to": 1, "bytes": "bytes", "to_offset": 0}]
  })"})
                            .graph()),
                  1};
  for (const int64_t count : {0, 2, 70000}) {  // the last outgrows the heap, and is mapped
    Values expected;
    for (int64_t i = 0; i < count / 2; ++i) expected.insert(expected.end(), {1, 1, 1, 1, 1, 2, 3, 4});
    CHECK(values_of(context.run({rows(count).view()})[0]) == expected);
  }
}

TEST_CASE("the caller's rounding mode neither changes results nor is changed") {
  Context context(Model(Pair().graph()), 2);
  Floats x = rows(5000, 0.1F);
  x.values[0] = std::numeric_limits<float>::denorm_min();
  const Values nearest = values_of(context.run({x.view()})[0]);
  CHECK(nearest[0] == x.values[0]);

  std::fesetround(FE_DOWNWARD);
  std::feclearexcept(FE_ALL_EXCEPT);
  const DLTensor y = context.run({x.view()})[0];
  const int raised = std::fetestexcept(FE_ALL_EXCEPT);
  const volatile float tenth = 0.1F;
  const volatile float rounded_down = tenth * 3;
  std::fesetround(FE_TONEAREST);
  CHECK(values_of(y) == nearest);
  CHECK(raised == 0);
  CHECK(rounded_down < nearest[2]);
}

TEST_CASE("a profile sums the runs that ask for it") {
  Context context{Model(Pair().graph())};
  const Floats x = rows(3);
  const std::array inputs{x.view()};
  std::array<DLTensor, 1> outputs{};
  for (const bool profile : {true, false, true}) context.run(inputs, outputs, {.profile = profile});
  REQUIRE(context.profile().size() == 1);
  const IngotCallProfile call = context.profile()[0];
  CHECK(std::string(call.kernel) == "scale");
  CHECK(std::string(call.nodes[0]) == "/scale/Mul");
  CHECK(call.invocations == 2);
  CHECK(call.flops == 24);
  context.reset_profile();
  CHECK(context.profile()[0].invocations == 0);
}

}  // namespace ingot::testing
