// Planted overlaps, and planted overruns in kernels of the compiler's own.
#include "compiler/plan/memory_check.hpp"

#include "compiler/ir/loop/interpreter.hpp"
#include "compiler/ir/loop/kernel.hpp"
#include "compiler/ir/loop/text/parse.hpp"
#include "compiler/safety/guard.hpp"
#include "compiler/support/error.hpp"
#include "tests/compiler/graphs.hpp"

namespace ingot {
namespace {

/// A program of plan steps, over values that the test places by hand.
struct Planted {
  Graph graph;
  Program program;
  MemoryPlan plan{.arena_bytes = 1024, .gpu_arena_bytes = 1024, .block_count = 2};
  std::deque<Node> nodes;

  ValueId at(int64_t offset) {
    const ValueId value = graph.add_value({DType::uint8, {100}});
    plan.offsets[value] = offset;
    return value;
  }
  ValueId in_block(int64_t block) {
    const ValueId value = graph.add_value({DType::uint8, {size_named("n")}});
    plan.blocks[value] = block;
    return value;
  }
  void step(Primitive kind, std::vector<ValueId> reads = {}, std::vector<ValueId> writes = {}) {
    program.steps.emplace_back(
        &nodes.emplace_back(Node{std::move(kind), std::move(reads), std::move(writes)}));
  }
  void write(ValueId value) { step(primitive::Assign{}, {}, {value}); }
  void read(ValueId value) { step(primitive::Assign{}, {value}); }

  /// Empty if there is none.
  [[nodiscard]] std::string fault() const try {
    check_memory(graph, program, plan);
    return {};
  } catch (const Bug& found) {
    return std::string(found.fault());
  }
};

constexpr const char* overwritten = "%0 is still needed when it is written over by %1";

TEST_CASE_FIXTURE(Planted, "values that are alive together may touch, but not overlap") {
  const ValueId a = at(200);
  const ValueId b = at(0);
  write(a);
  write(b);
  read(a);
  for (const int64_t offset : {100, 101, 200, 299, 300}) {
    plan.offsets[b] = offset;
    CHECK(fault() == (offset == 100 || offset == 300 ? "" : overwritten));
  }
  program.guard_bytes = 1;
  CHECK(fault() == overwritten);
  plan.offsets[b] = 1000;
  CHECK(fault() == "%1 does not fit in its arena");
}

TEST_CASE_FIXTURE(Planted, "each device has an arena, and a step's result may not lie on its operand") {
  const ValueId a = at(0);
  const ValueId b = at(0);
  write(a);
  program.steps.emplace_back(Transfer{a, b});
  program.has_gpu = true;
  CHECK(fault() == overwritten);
  program.host_values = {a};
  CHECK(fault().empty());
  program.host_values = {a, b};
  CHECK(fault() == overwritten);
}

TEST_CASE_FIXTURE(Planted, "a block holds one value at a time, on one device") {
  const ValueId a = in_block(0);
  write(a);
  write(in_block(0));
  CHECK(fault().empty());
  read(a);
  CHECK(fault() == overwritten);
  program.has_gpu = true;
  program.host_values = {a};
  CHECK(fault() == "%1 shares a block across devices with %0");
}

TEST_CASE_FIXTURE(Planted, "the next round of a loop needs what came from outside") {
  const ValueId a = at(0);
  const ValueId b = at(50);
  write(a);
  step(primitive::Loop{true});
  step(primitive::If{true});
  read(a);
  step(primitive::End{});
  write(b);
  step(primitive::End{});
  CHECK(fault() == overwritten);
  nodes[1].primitive = primitive::If{true};
  CHECK(fault().empty());
}

TEST_CASE_FIXTURE(Planted, "the second arm of a branch does not mend what the first has broken") {
  const ValueId a = at(0);
  step(primitive::If{true});
  write(a);
  write(at(0));
  step(primitive::Else{});
  write(a);
  step(primitive::End{});
  read(a);
  CHECK(fault() == overwritten);
}

TEST_CASE_FIXTURE(Planted, "a fault record outlasts its call") {
  program.fault_records = {at(0)};
  write(0);
  write(at(0));
  CHECK(fault() == overwritten);
}

TEST_CASE_FIXTURE(Draft, "the parts of a concatenation lie side by side") {
  const Value x = input({n, 5});
  output(concat({x, tanh(x), x, x, x}, 0));
  after(embed_concat_parts);
  const Program program = scheduled(graph, fuse(graph));
  const MemoryPlan plan = plan_memory(graph, program);
  check_memory(graph, program, plan);
  graph[graph.nodes.back().inputs[2]].embedding->start[0] = 2 * n - 1;
  CHECK_THROWS_WITH_AS(check_memory(graph, program, plan), doctest::Contains("beside the other parts"), Bug);
}

TEST_CASE("scratch buffers overlap neither each other, nor the header, nor the end") {
  Call call{.kernel = parse_kernels(lines(R"(
    kernel staging {
      size m
      header staged: index[8]
      scratch a: float32[m]
      scratch b: float32[5]
      parallel task in 1 {
      }
    })"))[0]};
  const Expr m = call.kernel.sizes[0];
  const Expr n = size_named("n");
  call.sizes = {n * 2};
  call.scratch_bytes = 64 + n * 8 + 20;
  check_scratch(call, {0, 64, 64 + m * 4});
  const auto finds = [&](const Exprs& offsets, const char* fault) {
    CHECK_THROWS_WITH_AS(check_scratch(call, offsets), doctest::Contains(fault), Bug);
  };
  finds({0, 60, 64 + m * 4}, "staged overlaps a");
  finds({0, 64, 63 + m * 4}, "a overlaps b");
  finds({0, 64, 65 + m * 4}, "b overlaps the memory after it");
}

TEST_CASE("a guard keeps a write from memory, and records its index") {
  const auto [kernel, guards] = guarded(parse_kernels(lines(R"(
    kernel scatter {
      input at: index[1]
      output y: float32[6]
      parallel task in 1 {
        y[5] = float32(1)
        y[ramp(at[0], 1, 2)] = float32(2)
      }
    })"))[0],
                                        1);
  verify(kernel);
  REQUIRE(guards.size() == 1);
  for (const auto& [at, culprit] : {std::pair(3, 0), std::pair(5, 6), std::pair(-1, -1), std::pair(9, 9)}) {
    std::vector<Tensor> arguments{{DType::index, {1}}, {DType::float32, {6}}, {DType::index, {2}}};
    arguments[0].set_integer(0, at);
    CHECK(interpret(kernel, arguments) == (culprit == 0));
    CHECK(arguments[1].real_at(5) == 1);
    CHECK(arguments[2].integer_at(0) == culprit);
  }
}

}  // namespace
}  // namespace ingot
