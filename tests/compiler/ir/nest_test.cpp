// However a nest is arranged, it visits each point of its domain once.
#include "compiler/ir/loop/interpreter.hpp"
#include "compiler/ir/loop/kernel.hpp"
#include "compiler/ir/loop/print.hpp"
#include "compiler/ir/loop/transforms.hpp"
#include "compiler/ir/nest/emit.hpp"
#include "tests/compiler/helpers.hpp"

namespace ingot::nest {
namespace {

/// Adds to each element its own offset, plus one.
Kernel counting(const LoopNest& nest, const Shape& shape) {
  Code code;
  const Buffer y = code.buffer("y", DType::int64, element_count(shape), Scope::output);
  emit(code, nest, [&](const Exprs& point) {
    const Expr offset = flatten(point, shape);
    code.store(y[offset], y[offset] + cast(DType::int64, offset + 1));
  });
  return code.finish("counting");
}

void check_visits_once(const LoopNest& nest, const Shape& shape) {
  const Kernel kernel = counting(nest, shape);
  INFO(to_text(kernel));
  verify(kernel);
  const Tensor y(DType::int64, *static_sizes(shape));
  REQUIRE(interpret(kernel.is_on_gpu() ? with_threads_as_loops(kernel) : kernel, {y}));
  for (int64_t i = 0; i < y.size(); ++i) CHECK(y.integer_at(i) == i + 1);
}

TEST_CASE("split loops can be reordered, parallel and vectorized, with either tail") {
  for (const Tail tail : {Tail::guard, Tail::shorten}) {
    for (const int factor : {1, 3, 7, 20}) {
      LoopNest nest;
      const Loop row = nest.add({"row"}, 5);
      const auto [block, column] = nest.split(nest.add({"j"}, 14), factor, {"block"}, {"column"}, tail);
      nest.reorder({block, row});
      nest.parallel(block);
      nest.vectorize(column, 4);
      check_visits_once(nest, {5, 14});
    }
  }
}

TEST_CASE("fused loops can be bound to blocks and threads, and unrolled") {
  LoopNest nest;
  for (const int extent : {3, 5, 2}) nest.add({"i"}, extent);
  const Loop rows = nest.fuse({nest.loops[0], nest.loops[1]}, {"rows"});
  const auto [block, thread] = nest.split(rows, 4, {"block"}, {"thread"}, Tail::guard);
  nest.bind(block, Loop::Kind::tasks);
  nest.bind(thread, Loop::Kind::threads);
  nest.unroll(nest.loops.back());
  CHECK(counting(nest, {3, 5, 2}).task_count() == 4);
  CHECK(counting(nest, {3, 5, 2}).thread_count() == 4);
  check_visits_once(nest, {3, 5, 2});
}

TEST_CASE("a shortened loop cannot leave the loop that it was split from") {
  LoopNest nest;
  const auto [outer, inner] = nest.split(nest.add({"i"}, 10), 4, {"outer", 1}, {"inner", 2}, Tail::shorten);
  nest.reorder({inner, outer});
  try {
    nest.finish();
    FAIL("it is taken");
  } catch (const ScheduleError& error) {
    CHECK(error.origin == 2);
  }
}

}  // namespace
}  // namespace ingot::nest
