// What a host controls: a Context's memory, its threads, and the end of its runs.
#include <array>
#include <cfenv>
#include <cstdlib>
#include <map>
#include <thread>

#include "tests/runtime/fixture/heap.hpp"
#include "tests/runtime/fixture/pair.hpp"
#include "tests/runtime/floats.hpp"

namespace ingot::testing {
namespace {

/// The usual y, by way of the weights' copy in the arena, a growable block and scratch memory.
constexpr std::string_view working_patch = R"({
  "sizes": ["n", "elements", "bytes"],
  "steps": [
    {"op": "size", "to": "bytes", "fn": "mul", "args": ["elements", 4]},
    {"op": "alloc", "buffer": 4, "bytes": "bytes", "keep": false},
    {"op": "copy", "from": 2, "to": 3, "bytes": 16, "to_offset": 0},
    {"op": "call", "kernel": 0, "buffers": [0, 3, 4], "tasks": "elements", "scratch_bytes": 128},
    {"op": "copy", "from": 4, "to": 1, "bytes": "bytes", "to_offset": 0}]
})";

/// Runs for ever, unless x has one row.
constexpr std::string_view endless_patch = R"({
  "sizes": ["n", "elements", "more"],
  "steps": [
    {"op": "size", "to": "more", "fn": "ne", "args": ["n", 1]},
    {"op": "loop", "condition": "more", "body": [
      {"op": "call", "kernel": 0, "buffers": [0, 2, 1], "tasks": "elements"}]},
    {"op": "call", "kernel": 0, "buffers": [0, 2, 1], "tasks": "elements"}]
})";

float last_of_run(Context& context, int64_t count) {
  return values_of(context.run({rows(count).view()})[0]).back();
}

struct CountingAllocator {
  std::map<void*, size_t> lent;
  size_t bytes_lent = 0;
  size_t largest_loan = SIZE_MAX;
  size_t misalignment = 0;

  void* lend(size_t bytes, size_t alignment) {
    if (bytes > largest_loan) return nullptr;
    void* memory = static_cast<char*>(std::aligned_alloc(alignment, bytes)) + misalignment;
    lent[memory] = bytes;
    bytes_lent += bytes;
    return memory;
  }

  void take_back(void* memory, size_t bytes) {
    CHECK(lent[memory] == bytes);
    lent.erase(memory);
    bytes_lent -= bytes;
    std::free(static_cast<char*>(memory) - misalignment);
  }

  IngotAllocator allocator() {
    return {[](void* self, size_t bytes, size_t alignment) {
              return static_cast<CountingAllocator*>(self)->lend(bytes, alignment);
            },
            [](void* self, void* memory, size_t bytes) {
              static_cast<CountingAllocator*>(self)->take_back(memory, bytes);
            },
            this};
  }
};

/// Counts its jobs, and gives each a thread that rounds down.
void run_on_new_threads(void* job_count, size_t count, IngotJob* job, void* job_data) {
  *static_cast<size_t*>(job_count) += count;
  std::vector<std::jthread> threads(count);
  for (size_t index = 0; index < count; ++index) {
    threads[index] = std::jthread([=] {
      std::fesetround(FE_DOWNWARD);
      job(job_data, index);
    });
  }
}

void run_in_reverse(void* /*user_data*/, size_t count, IngotJob* job, void* job_data) {
  while (count-- > 0) job(job_data, count);
}

void run_nothing(void* /*user_data*/, size_t /*count*/, IngotJob* /*job*/, void* /*job_data*/) {}

}  // namespace

TEST_CASE("releasing the arena leaves the outputs, and the next run takes it again") {
  Context context(Model(Pair({working_patch}).graph()), 2);
  const DLTensor y = context.run({rows(1000).view()})[0];
  const size_t working = context.memory_bytes();
  CHECK(working > 32000);
  context.release_arena();
  CHECK(context.memory_bytes() == 16000);
  CHECK(values_of(context.run({y})[0]).back() == 16);
  CHECK(context.memory_bytes() == working + 16000);
}

TEST_CASE("a memory limit refuses the runs that would pass it, and no smaller one afterwards") {
  const Model model(Pair({working_patch}).graph());
  CHECK_FAILS(Context(model, {.memory_limit = 63}),
              "holds 0 bytes and needs 64 more, but its memory_limit is 63");

  constexpr size_t limit = 16064;
  Context context(model, {.threads = 1, .memory_limit = limit});
  CHECK_FAILS(context.run({rows(1000).view()}), "memory_limit");  // the output alone fills it
  for (int64_t count = 1; count <= 300; ++count) REQUIRE(last_of_run(context, count) == 4);
  CHECK(context.memory_bytes() <= limit);
  CHECK_FAILS(context.run({rows(500).view()}), "memory_limit");
  CHECK(last_of_run(context, 496) == 4);
  CHECK(context.memory_bytes() == limit);
}

TEST_CASE("an output that is the input of a run that finds no memory stays") {
  Context context(Model(Pair().graph()), {.memory_limit = 2000});
  const DLTensor y = context.run({rows(100).view()})[0];
  CHECK_FAILS(context.run({y}), "memory_limit");
  const Floats z = rows(100);
  run_into(context, y, z.view());
  CHECK(z.values.back() == 16);
}

TEST_CASE("the host's allocator gives all of a Context's memory, and gets it back") {
  const Model model(Pair({working_patch}).graph());
  CountingAllocator counting;
  {
    Context context(model, {.threads = 2, .allocator = counting.allocator()});
    for (const int64_t count : {1, 100000, 7}) CHECK(last_of_run(context, count) == 4);
    CHECK(counting.lent.size() == 4);
    CHECK(counting.bytes_lent == context.memory_bytes());
    counting.largest_loan = 1000;
    CHECK_FAILS(context.run({rows(200000).view()}), "cannot allocate 3200000 bytes");
    CHECK(last_of_run(context, 7) == 4);
  }
  CHECK(counting.lent.empty());

  counting.misalignment = 16;
  CHECK_FAILS(Context(model, {.allocator = counting.allocator()}), "not aligned to 64");
  CHECK(counting.lent.empty());
  CHECK_FAILS(Context(model, {.allocator = {counting.allocator().allocate}}), "needs both");
}

TEST_CASE("the host's pool runs the tasks, however it orders its jobs and whatever its threads' modes") {
  const Model model(Pair({working_patch}).graph());
  const Floats x = rows(5000, 0.1F);
  const Values expected = values_of(Context(model, 1).run({x.view()})[0]);
  size_t job_count = 0;
  for (const auto run : {run_on_new_threads, run_in_reverse, run_nothing}) {
    Context context(model, {.threads = 7, .thread_pool = {run, &job_count}});
    CHECK(last_of_run(context, 1) == 4);
    CHECK(values_of(context.run({x.view()})[0]) == expected);
  }
  CHECK(job_count == 4 + 7);
}

TEST_CASE("a steady run allocates nothing with a limit, a host's pool and a cancellation") {
  Context context(Model(Pair({working_patch}).graph()),
                  {.threads = 2, .memory_limit = 100000, .thread_pool = {run_in_reverse}});
  const Floats x = rows(500);
  const Cancellation never;
  std::array<DLTensor, 1> outputs{};
  const auto allocations_in_a_run = [&] {
    const size_t before = heap_allocations();
    context.run(std::array{x.view()}, outputs, {.cancellation = &never});
    return heap_allocations() - before;
  };
  CHECK(allocations_in_a_run() > 0);
  CHECK(allocations_in_a_run() == 0);
}

TEST_CASE("another thread cancels an endless run, and the Context runs on") {
  Context context(Model(Pair({endless_patch}).graph()), 2);
  Cancellation cancellation;
  const auto status_of_run = [&](const Floats& x) {
    const DLTensor input = x.view();
    DLTensor output{};
    const IngotRunOptions options{.struct_size = sizeof(IngotRunOptions),
                                  .cancellation = cancellation.handle()};
    return ingot_context_run(context.handle(), &input, 1, &output, 1, &options);
  };
  CHECK(status_of_run(rows(1)) == INGOT_OK);
  const std::jthread canceller([&] {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    cancellation.cancel();
  });
  CHECK(status_of_run(rows(100)) == INGOT_CANCELLED);
  CHECK(status_of_run(rows(1)) == INGOT_CANCELLED);
  CHECK(last_of_run(context, 1) == 4);
}

}  // namespace ingot::testing
