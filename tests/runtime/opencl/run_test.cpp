#include <array>
#include <future>

#include "tests/runtime/fixture/heap.hpp"
#include "tests/runtime/opencl/client.hpp"
#include "tests/runtime/opencl/spy.hpp"

namespace ingot::testing {
namespace {

const Sizes one_row{1, 4};
const Values ones(4, 1);
const Values scaled{1, 2, 3, 4};

constexpr std::string_view guarded_patch = R"({"steps": [
  {"op": "call", "kernel": 1, "buffers": [2, 3], "tasks": 4, "errors": ["never", "nor this"]},
  {"op": "call", "kernel": 1, "buffers": [0, 1], "tasks": "elements", "errors": ["x is negative"]},
  {"op": "check", "condition": "is_short", "message": "x is long", "values": []}],
  "sizes": ["n", "elements", "is_short"],
  "shapes": [{"op": "size", "to": "elements", "fn": "mul", "args": ["n", 4]},
             {"op": "size", "to": "is_short", "fn": "lt", "args": ["n", 3]}]
})";

}  // namespace

TEST_CASE("host tensors are copied, in a context that the runtime makes") {
  const Model model(Pair({opencl_patch}).graph());
  CHECK(model.device().device_type == kDLOpenCL);
  CHECK(model.device_name().starts_with("cl:0 ("));
  Context context(model);
  CHECK(values_of(context.run({rows(1).view()})[0]) == scaled);
  CHECK(shape_of(context.run({rows(0).view()})[0]) == Sizes{0, 4});
  const Floats y = rows(300);
  run_into(context, rows(300, 2).view(), y.view());
  CHECK(y.values.back() == 8);
}

TEST_CASE("releasing the arena frees what runs took on the device, and no memory limit covers that") {
  const Model model(Pair({opencl_patch, positives_patch}).graph());
  CHECK_FAILS(Context(model, {.memory_limit = 1000}), "takes no memory_limit");
  Context context(model);
  const Spy spy;
  for (int round = 0; round < 2; ++round) {
    CHECK(values_of(context.run({rows(1).view()})[0]) == ones);
    context.release_arena();
    CHECK(spy.releases == spy.allocations + 1);  // the first arena came with the Context
  }
  Cancellation cancellation;
  cancellation.cancel();
  std::array<DLTensor, 1> outputs{};
  const Floats x = rows(1);
  const std::array inputs{x.view()};
  CHECK_FAILS(context.run(inputs, outputs, {.cancellation = &cancellation}), "cancelled");
  CHECK(values_of(context.run({rows(1).view()})[0]) == ones);
}

TEST_CASE("the caller's buffers are used in place, on its queue, without waiting") {
  Client client;
  Context context(client.load());
  cl_mem x = client.make_buffer({0, 0, 0, 0, 1, 1, 1, 1}, CL_MEM_READ_ONLY);
  cl_mem y = client.make_buffer(ones);
  const Spy spy;
  const auto release = client.hold(client.queue());
  client.run(context, view(x, one_row, 16), view(y, one_row));
  release();
  CHECK(client.read(y, 4) == scaled);
  CHECK(spy.allocations + spy.copies + spy.waits == 0);
}

TEST_CASE("buffers that kernels cannot use go through a copy on the device") {
  Client client;
  Context context(client.load());
  alignas(16) std::array<float, 5> host{0, 1, 1, 1, 1};
  cl_mem x = client.make_buffer(Values(5, 1));
  cl_mem y = client.make_buffer(Values(7, 9));
  cl_mem write_only = client.make_buffer(ones, CL_MEM_WRITE_ONLY);
  cl_mem over_host = client.make_buffer_over(&host[1], 4);
  const Spy spy;
  client.run(context, view(x, one_row, 4), view(y, one_row, 8));
  client.run(context, view(over_host, one_row), view(write_only, one_row));
  CHECK(client.read(y, 7) == Values{9, 9, 1, 2, 3, 4, 9});
  CHECK(client.read(write_only, 4) == scaled);
  CHECK(spy.copies == 4);
  CHECK(spy.waits == 0);
}

TEST_CASE("an output that the Context owns stays on the device if asked, and can be the next input") {
  Client client;
  Context context(client.load());
  DLTensor x = view(client.make_buffer(ones), one_row);
  DLTensor y{.device = on_opencl};
  for (int step = 0; step < 3; ++step, x = y) context.run({&x, 1}, {&y, 1}, {client.queue()});
  CHECK(client.read(y) == Values{1, 8, 27, 64});
  CHECK_FAILS(values_of(y), "device memory");
  CHECK(values_of(context.run({y})[0]) == Values{1, 16, 81, 256});
}

TEST_CASE("an output whose size depends on the data goes to either memory") {
  Client client;
  Context context(client.load(positives_patch));
  const Floats x{one_row, {5, -1, 0, 7}};
  CHECK(values_of(context.run({x.view()})[0]) == Values{5, 7});
  CHECK(values_of(context.run({rows(100).view()})[0]).size() == 400);
  CHECK(values_of(context.run({rows(2, -1).view()})[0]).empty());

  DLTensor owned{.device = on_opencl};
  context.run(std::array{x.view()}, {&owned, 1});
  CHECK(client.read(owned) == Values{5, 7});
  cl_mem y = client.make_buffer(Values(3, 0));
  client.run(context, x.view(), view(y, {2}, 4));
  CHECK(client.read(y, 3) == Values{0, 5, 7});
  CHECK_FAILS(client.run(context, x.view(), view(y, {3})), "expected shape [count=2]");
}

TEST_CASE("a call on the CPU gets its copies, and the profile has all of the calls") {
  Context context(Client().load(detour_patch));
  CHECK_FAILS(context.run({rows(1, -1).view()}), "negative on the CPU");
  DLTensor y{};
  context.run(std::array{rows(1).view()}, {&y, 1}, {.profile = true});
  CHECK(values_of(y) == Values{10, 20, 30, 40});
  REQUIRE(context.profile().size() == 3);
  for (const IngotCallProfile& call : context.profile()) {
    CHECK(call.invocations == 1);
    CHECK(call.nanoseconds > 0);
  }
}

TEST_CASE("a block keeps its content as it grows on the device") {
  Context context(Client().load(R"({
    "sizes": ["n", "elements", "bytes"],
    "steps": [
      {"op": "size", "to": "bytes", "fn": "mul", "args": ["elements", 4]},
      {"op": "alloc", "buffer": 4, "bytes": 16, "keep": false},
      {"op": "call", "kernel": 0, "buffers": [0, 2, 4], "tasks": 4},
      {"op": "alloc", "buffer": 4, "bytes": "bytes", "keep": true},
      {"op": "copy", "from": 0, "to": 1, "bytes": "bytes", "to_offset": 0},
      {"op": "copy", "from": 4, "to": 1, "bytes": 16, "to_offset": 16}]
  })"));
  Values expected(4000, 1);
  std::ranges::copy(scaled, expected.begin() + 4);
  CHECK(values_of(context.run({rows(1000).view()})[0]) == expected);
}

TEST_CASE("an error on the device surfaces once, at the next wait") {
  Client client;
  Context context(client.load(guarded_patch));
  const DLTensor bad = view(client.make_buffer(Values(4, -1)), one_row);
  const DLTensor good = view(client.make_buffer(ones), one_row);
  const DLTensor y = view(client.make_buffer(ones), one_row);

  client.run(context, bad, y);
  client.run(context, good, y);
  CHECK_FAILS(context.wait(), "x is negative");
  CHECK_NOTHROW(context.wait());

  CHECK_FAILS(context.run({bad}), "x is negative");
  CHECK_FAILS(context.run({rows(3, -1).view()}), "x is negative");
  CHECK_FAILS(context.run({rows(3).view()}), "x is long");
  CHECK(values_of(context.run({good})[0]) == ones);
}

TEST_CASE("runs on different queues happen in turn") {
  Client client;
  Context context(client.load());
  const DLTensor x = view(client.make_buffer(ones), one_row);
  DLTensor middle = view(client.make_buffer(Values(4, 0)), one_row);
  const DLTensor y = view(client.make_buffer(ones), one_row);
  cl_command_queue other = client.make_queue();
  const auto release = client.hold(other);
  context.run({&x, 1}, {&middle, 1}, {other});
  client.run(context, middle, y);
  release();
  CHECK(client.read(y) == Values{1, 4, 9, 16});
}

// The driver calls malloc for every command.
TEST_CASE("a run with shapes seen before allocates nothing, on the device or the host" *
          doctest::skip(counts_malloc)) {
  for (const std::string_view patch : {positives_patch, detour_patch}) {
    Context context(Client().load(patch));
    const std::array batches{rows(3), rows(500), rows(1)};
    const auto allocations_in_a_round = [&] {
      const Spy spy;
      const size_t before = heap_allocations();
      for (const Floats& x : batches) {
        context.run({x.view()});
        context.run_named(std::array{IngotNamedTensor{"x", x.view()}}, {});
      }
      return spy.allocations + heap_allocations() - before;
    };
    CHECK(allocations_in_a_round() > 0);
    CHECK(allocations_in_a_round() == 0);
  }
}

TEST_CASE("threads share a Model") {
  const Model model = Client().load();
  const auto is_always_right = [&](float value) {
    Context context(model);
    bool is_right = true;
    for (int run = 0; run < 100; ++run)
      is_right &= values_of(context.run({rows(1, value).view()})[0])[3] == 4 * value;
    return is_right;
  };
  auto other = std::async(std::launch::async, is_always_right, 2.0F);
  CHECK(is_always_right(3));
  CHECK(other.get());
}

TEST_CASE("a DeviceBuffer serves a program that does not call OpenCL") {
  const Model model(Pair({opencl_patch}).graph());
  DeviceBuffer x(model, 16);
  const DeviceBuffer y(model, 16);
  x.write(std::as_bytes(std::span(ones)));
  Context context(model);
  run_into(context, view(static_cast<cl_mem>(x.data()), one_row),
           view(static_cast<cl_mem>(y.data()), one_row));
  context.wait();
  Values values(5);
  CHECK_FAILS(y.read(std::as_writable_bytes(std::span(values))), "cannot copy 20 bytes: the buffer has 16");
  values.resize(4);
  y.read(std::as_writable_bytes(std::span(values)));
  CHECK(values == scaled);
  CHECK_FAILS(DeviceBuffer(Model(Pair().graph()), 16), "has no device memory");
}

}  // namespace ingot::testing
