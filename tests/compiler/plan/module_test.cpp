// The module of a small graph: its text, the faults that its verifier finds, and its JSON graph.
#include "compiler/emit/graph_json.hpp"
#include "compiler/plan/variants.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/temporary.hpp"
#include "tests/compiler/graphs.hpp"

namespace ingot {
namespace {

/// A loop over a tensor of a free size.
struct Looping : Draft {
  Module module;
  runtime::EntryPlan& plan = build();

  runtime::EntryPlan& build() {
    const Value scale = weights({4});
    output(-repeated(input({n, 4}), [&](Value x) { return tanh(x) * scale; }));
    after(separate_outputs);
    Variant variant{{.cpu = "generic", .lanes = 8}, scheduled(graph, fuse(graph))};
    variant.memory = plan_memory(graph, variant.program);
    const runtime::Interface interface{.inputs = {{graph.inputs[0].name, "float32"}},
                                       .outputs = {{graph.outputs[0].name, "float32"}}};
    module = build_module({{"main", {{graph, {variant}}}, {interface}}});
    return module.entries[0].plans[0];
  }

  /// Empty if there is none.
  [[nodiscard]] std::string fault() const try {
    verify(module);
    return {};
  } catch (const Bug& found) {
    return std::string(found.fault());
  }
};

TEST_CASE_FIXTURE(Looping, "a module prints its plan") {
  CHECK(fault().empty());
  const std::string text = to_text(module);
  INFO(text);
  CHECK(text.starts_with(lines(R"(
    entry "main" for generic
    input b0: float32[n, 4]
    output b1: float32[n, 4]
    b0 = input "x0"
    b1 = output "y0"
    b2 = dynamic "%2", in block 0
    b3 = dynamic "%4", in block 1
    b4 = weight "%0", 16 bytes at 0
    shapes {
      size.t1 = mul(n, 16))")));
  CHECK(text.find(lines(R"(
    steps {
      alloc b2, size.t1 bytes
      copy b0 to b2 + 0, size.t1 bytes
      size.0.round = copy(0)
      size.1 = copy(size.t3)
      while size.1 {
        alloc b3, size.t1 bytes)")) != std::string::npos);
  CHECK(text.find("\n    call map_0(b2, b4, b3; ") != std::string::npos);
}

TEST_CASE_FIXTURE(Looping, "the verifier finds the faults that are planted in a plan") {
  runtime::Call& call = plan.calls[0];
  SUBCASE("a size that nothing sets") {
    call.tasks = plan.add_register("unset");
    CHECK(fault() == "the plan reads the size unset before it sets it");
  }
  SUBCASE("a size that is set too late") {
    std::ranges::move(std::exchange(plan.shape_steps, {}), std::back_inserter(plan.steps));
    CHECK(fault().starts_with("the plan reads the size"));
  }
  SUBCASE("a block that nothing allocates") {
    std::erase_if(plan.steps,
                  [](const auto& step) { return std::holds_alternative<runtime::AllocStep>(step.action); });
    CHECK(fault().ends_with("before it allocates its block"));
  }
  SUBCASE("a missing argument") {
    call.buffers.pop_back();
    CHECK(fault().starts_with("a call does not fit the kernel"));
  }
  SUBCASE("a write to a weight") {
    call.writes = call.buffers;
    CHECK(fault().starts_with("the plan writes to the weight"));
  }
  SUBCASE("a buffer on the other device") {
    plan.buffers[call.buffers[0]].on_gpu = true;
    CHECK(fault() == "a buffer is not on its call's device");
  }
  SUBCASE("weights that are not there") {
    module.weights = {};
    CHECK(fault() == "a buffer ends outside its memory");
  }
}

TEST_CASE_FIXTURE(Looping, "the runtime reads back the plan that was written") {
  for (runtime::BufferPlan& buffer : plan.buffers) buffer.name.clear();
  const GraphJson written = graph_json(module, {});
  const TemporaryFolder folder;
  const runtime::Plan read = runtime::describe_pair(folder.write("model.json", written.text)).at(0);
  CHECK(read.hash == written.hash);
  plan = static_cast<const runtime::EntryPlan&>(read);
  CHECK(graph_json(module, {}).text == written.text);
}

TEST_CASE("equal weights are stored once, in whatever pieces they come") {
  Weights weights;
  const auto add = [&](const std::string& text, size_t piece) {
    return weights.add(std::ssize(text), [=](const Weights::Sink& sink) {
      for (size_t at = 0; at < text.size(); at += piece) {
        sink(std::as_bytes(std::span(text)).subspan(at, std::min(piece, text.size() - at)));
      }
    });
  };
  const std::string start(1023, 'x');
  CHECK(add(start + "a", 1024) == 0);
  CHECK(add(start + "b", 100) == 1024);
  CHECK(add(start, 100) == 2048);
  CHECK(add(start + "a", 7) == 0);
  CHECK(add(start + "b", 1024) == 1024);
  std::string written;
  weights.write([&](std::span<const std::byte> piece) {
    written.append(reinterpret_cast<const char*>(piece.data()), piece.size());
  });
  CHECK(written == start + "a" + start + "b" + start + '\0');
  CHECK(weights.bytes() == 3072);
}

}  // namespace
}  // namespace ingot
