#include <array>

#include "tests/runtime/fixture/heap.hpp"
#include "tests/runtime/fixture/pair.hpp"
#include "tests/runtime/floats.hpp"

namespace ingot::testing {
namespace {

/// y[2, n + 100] continues x[2, n]. No kernel writes the new entries.
constexpr std::string_view cache_patch = R"({
  "sizes": ["n", "longer", "spare"],
  "inputs": [{"name": "x", "dtype": "float32", "shape": [2, "n"], "buffer": 0}],
  "outputs": [{"name": "y", "dtype": "float32", "shape": [2, "longer"], "buffer": 1, "data_dependent": false}],
  "caches": [{"input": 0, "output": 0, "axis": 1, "spare": "spare"}],
  "shapes": [{"op": "size", "to": "longer", "fn": "add", "args": ["n", 100]}],
  "steps": [{"op": "extend", "cache": 0}]
})";

}  // namespace

TEST_CASE("a cache keeps its entries as it grows, and says where they lie") {
  const Model model(Pair({cache_patch}).graph());
  CHECK(std::string(model.input(0).bound_to) == "y");
  CHECK(std::string(model.output(0).bound_to) == "x");

  Context context(model);
  CHECK(values_of(context.run({Floats{{2, 1}, {5, 7}}.view()})[0])[101] == 7);
  CHECK(shape_of(context.infer_shapes(std::array{DLTensor{}})[0]) == Sizes{2, 201});
  context.run({DLTensor{}});
  const DLTensor cache = context.run({DLTensor{}})[0];
  CHECK(context.cache_length() == 301);
  CHECK(static_cast<const float*>(cache.data)[0] == 5);
  CHECK(static_cast<const float*>(cache.data)[cache.strides[0]] == 7);
  CHECK_FAILS(values_of(cache), "not dense");

  const Sizes too_long{2, 302};
  CHECK_FAILS(context.run({tensor_view(static_cast<const float*>(cache.data), too_long)}), "not its start");
  CHECK_FAILS(context.truncate_cache(-1), "cannot cut");
}

TEST_CASE("a conversation that is no longer than an earlier one allocates nothing") {
  Context context(Model(Pair({cache_patch}).graph()));
  const auto allocations_in_a_conversation = [&] {
    const size_t before = heap_allocations();
    context.truncate_cache(0);
    for (int step = 0; step < 7; ++step) context.run_named({}, {});
    return heap_allocations() - before;
  };
  CHECK(allocations_in_a_conversation() > 0);
  CHECK(allocations_in_a_conversation() == 0);
}

TEST_CASE("a cache outlasts the arena, and a run that the memory limit refuses") {
  Context context(Model(Pair({cache_patch}).graph()), {.memory_limit = 3000});
  context.run({Floats{{2, 1}, {5, 7}}.view()});
  context.release_arena();
  context.run({DLTensor{}});
  CHECK_FAILS(context.run({DLTensor{}}), "memory_limit is 3000");
  CHECK(context.cache_length() == 201);
  context.truncate_cache(1);
  const DLTensor cache = context.run({DLTensor{}})[0];
  CHECK(static_cast<const float*>(cache.data)[cache.strides[0]] == 7);
}

// Once the cache is extended, a kernel overwrites it with `fill`, and refuses a negative element of that.
constexpr std::string_view failing_patch = R"({
  "inputs": [{"name": "x", "dtype": "float32", "shape": [2, "n"], "buffer": 0},
             {"name": "fill", "dtype": "float32", "shape": [2], "buffer": 2}],
  "buffers": [{"name": "x", "device": "cpu", "kind": "input"}, {"name": "y", "device": "cpu", "kind": "output"},
              {"name": "fill", "device": "cpu", "kind": "input"}],
  "steps": [{"op": "extend", "cache": 0},
            {"op": "call", "kernel": 3, "buffers": [2, 1], "sizes": [2]},
            {"op": "call", "kernel": 1, "buffers": [2, 1], "tasks": 2, "errors": ["negative"]}]
})";

TEST_CASE("a run that fails leaves the cache as it was, however it would have replaced it") {
  Context context(Model(Pair({cache_patch, failing_patch}).graph()), 1);
  const Floats good{{2}, {1, 2}};
  const Floats bad{{2}, {9, -1}};
  const Floats past{{2, 3}, {0, 0, 3, 4, 5, 6}};
  const auto* entries = static_cast<const float*>(context.run({past.view(), good.view()})[0].data);
  const auto check_failure = [&](DLTensor x, DLTensor y) {
    CHECK_FAILS(context.run(std::array{x, bad.view()}, {&y, 1}), "negative");
    CHECK(context.cache_length() == 103);
    CHECK(Values(entries, entries + 3) == Values{1, 2, 3});
  };
  const Sizes start{2, 2};
  check_failure(Floats{{2, 3}, Values(6, 7)}.view(), {});
  check_failure(Floats{{2, 500}, Values(1000, 7)}.view(), {});
  check_failure(tensor_view(entries, start), {});
  check_failure(past.view(), Floats{{2, 103}, Values(206)}.view());

  const DLTensor cache = context.run({DLTensor{}, good.view()})[0];
  CHECK(context.cache_length() == 203);
  CHECK(static_cast<const float*>(cache.data)[cache.strides[0] + 2] == 6);
}

TEST_CASE("a run that fails leaves a cache that evicts as it was") {
  Context context(Model(Pair({cache_patch, failing_patch, R"({
    "caches": [{"input": 0, "output": 0, "axis": 1, "spare": "spare", "evicts": true}]
  })"})
                            .graph()),
                  1);
  const Floats past{{2, 3}, {0, 0, 3, 4, 5, 6}};
  const auto* entries =
      static_cast<const float*>(context.run({past.view(), Floats{{2}, {1, 2}}.view()})[0].data);
  CHECK_FAILS(context.run({DLTensor{}, Floats{{2}, {9, -1}}.view()}), "negative");
  CHECK(Values(entries, entries + 3) == Values{1, 2, 3});
}

TEST_CASE("replacing a cache again allocates nothing, and releasing the arena frees what that took") {
  Context context(Model(Pair({cache_patch}).graph()));
  const Floats past{{2, 1}, {5, 7}};
  const std::array inputs{past.view()};
  context.run(inputs);
  const size_t bytes = context.memory_bytes();
  context.run(inputs);
  const size_t before = heap_allocations();
  for (int run = 0; run < 3; ++run) context.run(inputs);
  CHECK(heap_allocations() == before);
  context.release_arena();
  CHECK(context.memory_bytes() <= bytes);
  CHECK(context.cache_length() == 101);
}

TEST_CASE("a graph whose caches break the format is refused") {
  const auto load = [](std::string_view patch) { return Model(Pair({cache_patch, patch}).graph()); };
  CHECK_FAILS(load(R"({"caches": []})"), "there is no cache 0");
  CHECK_FAILS(load(R"({"caches": [{"input": 0, "output": 0, "axis": 2, "spare": "spare"}]})"), "no axis 2");
  CHECK_FAILS(load(R"({"inputs": [{"name": "x", "dtype": "float32", "shape": ["n"], "buffer": 0}]})"),
              "cannot be bound");
}

}  // namespace ingot::testing
