// Scheduled graphs: the text of their kernels, and where their values live.
#include <set>

#include "compiler/ir/loop/print.hpp"
#include "compiler/ir/loop/text/parse.hpp"
#include "compiler/plan/memory_plan.hpp"
#include "tests/compiler/graphs.hpp"

namespace ingot {
namespace {

/// The positions of the steps in an order in which they may run: both arms of a branch, and two rounds of a
/// loop.
std::vector<size_t> unrolled_steps(const Program& program) {
  std::vector<size_t> order;
  std::vector<std::optional<size_t>> loop_starts;
  for (size_t step = 0; step < program.steps.size(); ++step) {
    order.push_back(step);
    const auto* node = std::get_if<const Node*>(&program.steps[step]);
    if (node == nullptr) continue;
    if ((*node)->is<primitive::If>()) loop_starts.emplace_back();
    if ((*node)->is<primitive::Loop>()) loop_starts.emplace_back(order.size());
    if (!(*node)->is<primitive::End>()) continue;
    const size_t end = order.size();
    for (size_t again = loop_starts.back().value_or(end); again < end; ++again) order.push_back(order[again]);
    loop_starts.pop_back();
  }
  return order;
}

bool overlap(const Graph& graph, const MemoryPlan& plan, ValueId a, ValueId b) {
  if (plan.blocks.contains(a) && plan.blocks.contains(b)) return plan.blocks.at(a) == plan.blocks.at(b);
  if (!plan.offsets.contains(a) || !plan.offsets.contains(b)) return false;
  const auto end_of = [&](ValueId value) {
    return plan.offsets.at(value) + graph[value].type.bytes()->bounds.high;
  };
  return plan.offsets.at(a) < end_of(b) && plan.offsets.at(b) < end_of(a);
}

/// Follows a run, and tells whether a step would read a value that another has been written over.
bool loses_a_value(const Graph& graph, const Program& program, const MemoryPlan& plan) {
  std::set<ValueId> lost;
  for (const size_t step : unrolled_steps(program)) {
    const std::vector<Touch> touches = touches_of(program.steps[step]);
    for (const Touch touch : touches) {
      if (touch.writes) lost.erase(touch.value);
    }
    for (const Touch touch : touches) {
      for (ValueId other = 0; touch.writes && other < std::ssize(graph.values); ++other) {
        if (other != touch.value && overlap(graph, plan, touch.value, other)) lost.insert(other);
      }
    }
    if (std::ranges::any_of(touches, [&](Touch touch) { return lost.contains(touch.value); })) return true;
  }
  return false;
}

/// Some steps from `visible`, with branches and loops nested up to `depth`. The result has the first's shape.
Value random_steps(Draft& draft, Random& random, Values visible, int depth) {
  const auto pick = [&] { return random.pick(visible); };
  const auto nested = [&](Value first) {
    Values inner{first};
    inner.insert(inner.end(), visible.begin(), visible.end());
    return random_steps(draft, random, inner, depth - 1);
  };
  const auto mixed = [&](Value x) { return x + reduce(Op::add, pick(), {0}); };
  for (int step = 0; step < 4; ++step) {
    const Value x = pick();
    switch (random.between(0, depth > 0 ? 3 : 1)) {
      case 0: visible.push_back(mixed(x)); break;
      case 1: visible.push_back(concat({x, x}, 0)); break;
      case 2: visible.push_back(draft.repeated(x, nested)); break;
      default: {
        Branch branch(draft.builder, draft.n > 3);
        const Value first = nested(x);
        branch.otherwise();
        const Value second = nested(x);
        visible.push_back(branch.join([&] { return Values{first}; }, [&] { return Values{second}; })[0]);
      }
    }
  }
  return mixed(visible.front());
}

TEST_CASE_FIXTURE(Draft, "the kernels of every template read back from their text") {
  for (const Expr size : {Expr(23), n}) {
    const Value image = input({1, 32, size, 29});
    const Value tokens = input({3, size, 19});
    output(tanh(matmul(tokens, weights({19, 37}))));
    output(attention(tokens, tokens, tokens));
    output(softmax(tokens, {1}));
    output(cast(DType::bfloat16, gather(tokens, input({size}, DType::int32), 1)));
    output(convolved(image, 5, 1));
    output(convolved(image, 6, 5, 2));
    output(convolved(image, 32, 3));
    output(convolved(image, 32, 3, 32));
    output(convolved(convolved(image, 35, 1), 35, 3, 35));
  }
  after(choose_layouts);
  Fusion fusion = fuse(graph);
  chain_stages(graph, fusion);

  std::set<std::string> templates;
  for (const Kernel& kernel : scheduled(graph, fusion).kernels) {
    templates.insert(kernel.name.substr(0, kernel.name.rfind('_')));
    const std::string text = to_text(kernel);
    const Kernel again = parse_kernels(text)[0];
    REQUIRE(to_text(again) == text);
    CHECK_MESSAGE((identity_key(again) == identity_key(kernel)), kernel.name);
  }
  CHECK(templates == std::set<std::string>{"attention", "conv", "depthwise", "expanded_depthwise", "map",
                                           "matmul", "pointwise", "reduce", "winograd"});
}

TEST_CASE_FIXTURE(Draft, "a chain takes turns between two places, and repeats one kernel") {
  Value x = input({64});
  for (int step = 0; step < 9; ++step) x = tanh(x);
  output(x);
  const Program program = scheduled(graph, without_fusion(graph));
  CHECK(program.kernels.size() == 1);
  CHECK(plan_memory(graph, program).arena_bytes == 2 * 64 * 4);
}

TEST_CASE("no value is written over while a later step or round needs it") {
  for (uint64_t seed = 0; seed < 16; ++seed) {
    CAPTURE(seed);
    Random random(seed);
    Draft draft;
    draft.output(random_steps(draft, random, {draft.input({24}), draft.input({draft.n})}, 2));
    const Graph& graph = draft.graph;
    verify(graph);
    const Program program = scheduled(graph, seed % 2 == 0 ? fuse(graph) : without_fusion(graph));
    MemoryPlan plan = plan_memory(graph, program);
    REQUIRE(!loses_a_value(graph, program, plan));
    for (const auto& [value, offset] : plan.offsets) {
      REQUIRE(offset + graph[value].type.bytes()->bounds.high <= plan.arena_bytes);
    }

    for (auto& [value, offset] : plan.offsets) offset = 0;
    for (auto& [value, block] : plan.blocks) block = 0;
    CHECK(loses_a_value(graph, program, plan));
  }
}

}  // namespace
}  // namespace ingot
