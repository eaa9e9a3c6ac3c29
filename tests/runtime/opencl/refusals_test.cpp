#include "tests/runtime/opencl/client.hpp"
#include "tests/runtime/opencl/spy.hpp"

namespace ingot::testing {

TEST_CASE("wrong tensors and queues are refused, and the Context goes on") {
  Client client;
  Client stranger;
  Context context(client.load());
  const Sizes shape{1, 4};
  const Floats host = rows(1);
  cl_mem memory = client.make_buffer(Values(1024, 1));
  const DLTensor x = view(memory, shape);
  DLTensor y = view(client.make_buffer(host.values), shape);

  CHECK_FAILS(client.run(context, tensor_view(host.values.data(), shape, on_opencl), y),
              "given a host pointer");
  CHECK_FAILS(client.run(context, tensor_view(host.values.data(), shape, {kDLCUDA, 0}), y),
              "expected device cpu or cl:0, given cuda:0");
  CHECK_FAILS(client.run(context, x, {.device = {kDLCUDA, 0}}), "expected device cpu or cl:0, given cuda:0");
  CHECK_FAILS(client.run(context, view(stranger.make_buffer(host.values), shape), y), "of another context");
  CHECK_FAILS(client.run(context, view(memory, shape, 4084), y),
              "16 bytes from offset 4084, given one of 4096");
  CHECK_FAILS(client.run(context, view(memory, shape, SIZE_MAX - 7), y), "given one of 4096");
  CHECK_FAILS(client.run(context, x, view(memory, shape, 8)), R"(output "y" overlaps input "x")");
  CHECK_FAILS(
      client.run(context, view(memory, shape, 2048), view(client.make_sub_buffer(memory, {2048, 16}), shape)),
      "overlaps");

  const auto run_on = [&](void* queue) { context.run({&x, 1}, {&y, 1}, {queue}); };
  CHECK_FAILS(run_on(stranger.queue()), "another cl_context");
  CHECK_FAILS(run_on(client.make_queue(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)), "in-order");
  CHECK_FAILS(run_on(const_cast<float*>(host.values.data())), "not a cl_command_queue");

  client.run(context, x, view(memory, shape, 16));
  CHECK(client.read(memory, 8) == Values{1, 1, 1, 1, 1, 2, 3, 4});
}

TEST_CASE("a pair is refused on a device that it is not for") {
  const Pair pair({opencl_patch});
  CHECK_FAILS(Model(pair.graph(), {kDLCPU, 0}), "compiled for opencl and cannot run on cpu");
  CHECK_FAILS(Model(pair.graph(), {kDLCUDA, 0}), "cannot run on cuda:0");
  CHECK_FAILS(Model(pair.graph(), {kDLOpenCL, 99}), "there is no device cl:99; the devices are cl:0 (");
}

TEST_CASE("a kernel beyond the device's limits is refused by name, with the option that fits") {
  const Client client;
  const auto load = [&] {
    return client.load(R"({"target": {"gpu": {"needs_float64": true}}, "steps": [
      {"op": "call", "kernel": 0, "buffers": [0, 2, 1], "threads": 64, "shared_bytes": 4096}]})");
  };
  Spy spy;
  spy.limits = {{CL_DEVICE_MAX_WORK_GROUP_SIZE, 48}};
  CHECK_FAILS(load(), "kernel scale needs 64 threads");
  CHECK_FAILS(load(), R"(allows it 48; compile with --target "opencl -max-threads=32")");
  spy.limits = {{CL_KERNEL_WORK_GROUP_SIZE, 16}};
  CHECK_FAILS(load(), "-max-threads=16");
  spy.limits = {{CL_DEVICE_LOCAL_MEM_SIZE, 2048}};
  CHECK_FAILS(load(), "kernel scale needs 4096 bytes of local memory");
  CHECK_FAILS(load(), "-max-shared-bytes=2048");
  spy.limits = {{CL_DEVICE_LOCAL_MEM_SIZE, 4096}, {CL_KERNEL_LOCAL_MEM_SIZE, 4100}};
  CHECK_FAILS(load(), "-max-shared-bytes=4092");
  spy.limits = {{CL_DEVICE_MAX_PARAMETER_SIZE, 56}};
  CHECK_FAILS(load(), "kernel scale needs 60 bytes of arguments");
  spy.limits = {};
  spy.spoils_source = true;
  CHECK_FAILS(load(), "spoiled by the spy");
  spy.hides_extensions = true;
  CHECK_FAILS(load(), "lacks cl_khr_fp64");
}

TEST_CASE("more blocks than a grid holds are refused") {
  Context context(Client().load(
      R"({"steps": [{"op": "call", "kernel": 0, "buffers": [0, 2, 1], "tasks": 2147483648}]})"));
  CHECK_FAILS(context.run({rows(1).view()}), "kernel scale needs 2147483648 blocks");
}

TEST_CASE("weights are split to fit the largest allocation, and a tensor that cannot be is refused") {
  Spy spy;
  spy.limits = {{CL_DEVICE_MAX_MEM_ALLOC_SIZE, 100}};
  const Model model = Client().load(detour_patch);
  CHECK(spy.allocations == 2);
  Context context(model);
  CHECK_FAILS(context.run({rows(7).view()}), "allows 100 in one piece");
  CHECK(values_of(context.run({rows(1).view()})[0]) == Values{10, 20, 30, 40});
  CHECK(values_of(context.run({rows(6).view()})[0]).back() == 40);
}

TEST_CASE("running out of device memory at any point leaks nothing") {
  const Client client;
  for (int allowed = 0;; ++allowed) {
    Spy spy;
    spy.allocations_left = allowed;
    const std::string failure = failure_of([&] { Context(client.load(detour_patch)).run({rows(1).view()}); });
    CHECK(spy.releases.load() == spy.allocations.load());
    if (failure.find("out of device memory") != std::string::npos) continue;
    CHECK(failure == "nothing was thrown");
    CHECK(allowed > 3);
    break;
  }
}

TEST_CASE("a Context goes on after it ran out of device memory") {
  Context context(Client().load(detour_patch));
  context.run({rows(1).view()});
  Spy spy;
  for (const int allowed : {0, 1, 1}) {
    spy.allocations_left = allowed;
    CHECK_FAILS(context.run({rows(100).view()}), "out of device memory");
  }
  spy.allocations_left = -1;
  CHECK(values_of(context.run({rows(100).view()})[0]).back() == 40);
}

}  // namespace ingot::testing
