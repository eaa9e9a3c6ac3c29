// What is decided for a GPU: tiles, chains, splits, and what goes to the CPU.
#include <set>

#include "compiler/ir/loop/print.hpp"
#include "compiler/ir/loop/text/parse.hpp"
#include "compiler/plan/program_passes.hpp"
#include "compiler/schedule/gpu/placement.hpp"
#include "compiler/support/text.hpp"
#include "compiler/target/gpu_cost_model.hpp"
#include "compiler/target/request.hpp"
#include "tests/compiler/graphs.hpp"

namespace ingot {
namespace {

constexpr auto hopper = "cuda -arch=sm_90";
constexpr auto smallest = "opencl -max-threads=16 -max-shared-bytes=8192";

struct GpuDraft : Draft {
  Program compiled_for(const std::string& text) {
    const Target target{.gpu = parse_target_request(text).gpu};
    choose_layouts(graph);
    split_reductions(graph, {target});
    verify(graph);
    Fusion fusion = fuse(graph);
    chain_stages(graph, fusion,
                 [&](const Group& chain) { return gpu::takes_chain(graph, fusion, chain, target); });
    Program program = scheduled(graph, fusion, target);
    plan_transfers(graph, program);
    return program;
  }

  /// A word for each step.
  std::string steps_for(const std::string& text) {
    const Program program = compiled_for(text);
    return join(program.steps, " ", [&](const Step& step) -> std::string {
      if (const auto* transfer = std::get_if<Transfer>(&step))
        return program.is_on_gpu(transfer->to) ? "upload" : "download";
      const Kernel& kernel = std::get<Launch>(step).call.kernel;
      return kernel.is_on_gpu() ? kernel.name : "cpu";
    });
  }

  /// A routine that one thread would take too long over.
  static Value reversed(Value x) {
    return routine(x.builder(), {x.type()}, [&](Code& code, const Results& out) {
      code.loop("i", x.dim(0), [&](Expr i) { code.store(out[0](i), x(x.dim(0) - 1 - i)); });
    })[0];
  }
};

TEST_CASE("every template fits the device's limits, and reads back from its text") {
  for (const std::string text : {hopper, "cuda -arch=sm_80 -tensor-cores=tf32", "opencl", smallest}) {
    CAPTURE(text);
    GpuDraft draft;
    for (const Expr size : {Expr(23), draft.n}) {
      const Value image = draft.input({1, 32, size, 29});
      const Value tokens = draft.input({3, size, 24});
      draft.output(tanh(matmul(tokens, draft.weights({24, 37}))));
      draft.output(Draft::attention(tokens, tokens, tokens));
      draft.output(softmax(tokens, {1}));
      draft.output(draft.convolved(image, 5, 1));
      draft.output(draft.convolved(image, 12, 5, 2));
      draft.output(draft.convolved(image, 32, 3, 32));
    }
    const Gpu gpu = *parse_target_request(text).gpu;
    std::set<std::string> templates;
    for (const Kernel& kernel : draft.compiled_for(text).kernels) {
      CAPTURE(kernel.name);
      templates.insert(kernel.name.substr(0, kernel.name.rfind('_')));
      REQUIRE(kernel.is_on_gpu());
      CHECK(kernel.thread_count() <= gpu.most_threads);
      CHECK(shared_bytes(kernel) <= gpu.shared_bytes);
      CHECK(to_text(parse_kernels(to_text(kernel))[0]) == to_text(kernel));
    }
    templates.erase("map");  // of a split, if there is one
    CHECK(templates ==
          std::set<std::string>{"attention", "conv", "depthwise", "matmul", "pointwise", "reduce"});
  }
}

TEST_CASE("a product of any size finds a tile that takes the whole block") {
  for (const std::string text : {hopper, "cuda -arch=sm_80 -tensor-cores=tf32", smallest}) {
    const Gpu gpu = *parse_target_request(text).gpu;
    Random random(3);
    const auto size = [&] { return random.pick(std::vector<int64_t>{0, 1, 7, 64, 1000, int64_t{1} << 40}); };
    for (int trial = 0; trial < 40; ++trial) {
      const DType dtype = random.pick(std::vector{DType::float32, DType::float16, DType::int8});
      const auto tiles = best_block_tiles(gpu, choose_unit(gpu, dtype, dtype),
                                          {size(), size(), size(), size()}, trial % 3 == 0);
      REQUIRE(!tiles.empty());
      const BlockTile tile = trial % 4 == 0 ? random.pick(tiles) : tiles.front();
      CHECK(tile.threads() == gpu.most_threads);
      CHECK(tile.tall % tile.bands == 0);
      CHECK(tile.stages >= 2);
      CHECK(tile.depth % (tile.unit.depth * tile.slices) == 0);
    }
  }
}

TEST_CASE_FIXTURE(GpuDraft, "attention is one kernel however its softmax is spelled") {
  const Value x = input({2, n, 16});
  const Value scores = matmul(x, swap_axes(x, 1, 2));
  const Value powers = exp(scores - reduce(Op::max, scores, {2}));
  const Value shares = powers / reduce(Op::add, powers, {2});
  SUBCASE("by hand") { output(matmul(shares, x)); }
  SUBCASE("with zeros for NaN") {
    output(matmul(map(shares, [](Expr p) { return select(ne(p, p), 0, p); }), x));
  }
  SUBCASE("rounded to float16") { output(matmul(cast(DType::float32, cast(DType::float16, shares)), x)); }
  CHECK(steps_for(hopper) == "attention");
}

TEST_CASE_FIXTURE(GpuDraft, "what only looks like attention takes a kernel for each stage") {
  Value x = input({2, n, 16});
  SUBCASE("another function of the row") {
    const Value scores = matmul(x, swap_axes(x, 1, 2));
    output(matmul(scores / reduce(Op::add, scores, {2}), x));
  }
  SUBCASE("more after the softmax") { output(matmul(sqrt(softmax(matmul(x, swap_axes(x, 1, 2)), {2})), x)); }
  SUBCASE("heads too wide for shared memory") {
    x = input({2, n, 4096});
    output(attention(x, x, x));
  }
  CHECK(steps_for(hopper) == "matmul reduce matmul");
}

TEST_CASE_FIXTURE(GpuDraft, "a long sum is split only if it has few results") {
  SUBCASE("a product, whose parts are added in the softmax after it") {
    output(softmax(matmul(input({8, 8192}), input({8192, 64})), {1}));
    const Program program = compiled_for(hopper);
    CHECK(program.steps.size() == 2);
    CHECK(estimate(std::get<Launch>(program.steps[0]).call.tasks) >= 64);
  }
  SUBCASE("a convolution") {
    output(convolved(input({1, 512, 3, 3}), 64, 3));
    CHECK(steps_for(hopper) == "conv map");
  }
  SUBCASE("a reduction") {
    output(reduce(Op::max, input({1000003}), {0}));
    CHECK(steps_for(hopper) == "reduce reduce");
  }
  SUBCASE("many results") {
    output(matmul(input({4096, 8192}), input({8192, 4096})));
    output(reduce(Op::add, input({4096, 100000}), {1}));
    CHECK(steps_for(hopper) == "matmul reduce");
  }
}

TEST_CASE_FIXTURE(GpuDraft, "what passes between two calls on the CPU stays there") {
  output(tanh(reversed(reversed(exp(input({100000}))))));
  CHECK(steps_for(hopper) == "map download cpu cpu upload map");
}

TEST_CASE_FIXTURE(GpuDraft, "a short routine runs on the GPU") {
  output(tanh(reversed(input({100}))));
  CHECK(steps_for(hopper) == "routine map");
}

}  // namespace
}  // namespace ingot
