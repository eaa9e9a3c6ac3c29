#include <algorithm>
#include <array>
#include <cstdio>
#include <string>
#include <utility>

#include "tests/runtime/fixture/heap.hpp"
#include "tests/runtime/fixture/pair.hpp"
#include "tests/runtime/floats.hpp"

namespace ingot::testing {
namespace {

/// Node "a" runs once for the Model, and "b" has state for it; "c" and "d" have state for each Context.
std::string externals_patch() {
  const auto each_run = [](const std::string& node, const std::string& owner) {
    return R"({"node": ")" + node + R"(", "owner": ")" + owner + R"(", "once": false,
      "function": 2, "create": 0, "destroy": 1, "device": "cpu", "input_count": 1, "attributes": [],
      "tensors": [{"buffer": 0, "dtype": "float32", "shape": ["n", 4]},
                  {"buffer": 1, "dtype": "float32", "shape": ["n", 4]}]})";
  };
  return R"({
    "buffers": [{"name": "x", "device": "cpu", "kind": "input"}, {"name": "y", "device": "cpu", "kind": "output"},
                {"name": "handle", "device": "cpu", "kind": "kept", "bytes": 8}],
    "functions": ["create", "destroy", "copy"],
    "steps": [{"op": "external", "external": 1}, {"op": "external", "external": 2},
              {"op": "external", "external": 3}],
    "externals": [
      {"node": "a", "owner": "model", "once": true, "function": 0, "destroy": 1, "device": "cpu",
       "input_count": 0, "attributes": [], "tensors": [{"buffer": 2, "dtype": "handle", "shape": []}]},)" +
         each_run("b", "model") + "," + each_run("c", "context") + "," + each_run("d", "context") + "]}";
}

/// The functions' user data. A state is the number of the create hook's call.
struct Log {
  std::string events;
  std::string failing_node;
  std::array<int, 16> states{};
  int created = 0;
  std::array<int, 4> states_seen{};  // by node, in the last run

  std::string take() { return std::exchange(events, {}); }
};

Log& log_of(const IngotCall* call) { return *static_cast<Log*>(call->user_data); }

int32_t create(IngotCall* call) {
  Log& log = log_of(call);
  if (log.failing_node == call->node) return 3;
  call->state = &(log.states.at(log.created) = log.created);
  log.events += std::string("+") + call->node + std::to_string(log.created++);
  return 0;
}

int32_t destroy(IngotCall* call) {
  log_of(call).events += std::string("-") + call->node + std::to_string(*static_cast<int*>(call->state));
  return static_cast<int32_t>(call->node[0] == 'd');  // a failure stops nothing
}

int32_t copy(IngotCall* call) {
  if (log_of(call).failing_node == call->node) {
    std::snprintf(call->message, call->message_capacity, "no luck");
    return -1;
  }
  log_of(call).states_seen.at(call->node[0] - 'a') = *static_cast<int*>(call->state);
  std::ranges::copy(tensor_elements<float>(call->inputs[0]),
                    tensor_elements<float>(call->outputs[0]).begin());
  return 0;
}

struct Fixture {
  [[nodiscard]] Model load() const { return Model(pair.graph(), {}, nullptr, functions); }

  Log log;
  Pair pair{{externals_patch()}};
  std::vector<IngotNamedFunction> functions{
      {"create", create, &log}, {"destroy", destroy, &log}, {"copy", copy, &log}};
  Floats x = rows(3, 7);
};

}  // namespace

TEST_CASE_FIXTURE(Fixture, "state is created once for its owner, and destroyed in reverse") {
  {
    const Model model = load();
    CHECK(log.take() == "+a0+b1");
    Context first(model, 1);
    Context second(model, 1);
    CHECK(log.take() == "+c2+d3+c4+d5");
    CHECK(values_of(first.run({x.view()})[0]) == x.values);
    CHECK(log.states_seen == std::array{0, 1, 2, 3});
    second.run({x.view()});
    CHECK(log.states_seen == std::array{0, 1, 4, 5});
  }
  CHECK(log.take() == "-d5-c4-d3-c2-b1-a0");
}

TEST_CASE_FIXTURE(Fixture, "a create hook that fails undoes those before it") {
  log.failing_node = "b";
  CHECK_FAILS(load(), "node \"b\": create failed with status 3");
  CHECK(log.take() == "+a0-a0");
  log.failing_node = "d";
  CHECK_FAILS(Context(load(), 1), "node \"d\": create failed");
  CHECK(log.take() == "+a1+b2+c3-c3-b2-a1");
}

TEST_CASE_FIXTURE(Fixture, "an external function that fails ends only its run") {
  Context context(load(), 1);
  log.failing_node = "c";
  CHECK_FAILS(context.run({x.view()}), "node \"c\": copy failed with status -1: no luck");
  log.failing_node.clear();
  CHECK(values_of(context.run({x.view()})[0]) == x.values);
}

TEST_CASE_FIXTURE(Fixture, "calls of external functions allocate nothing") {
  Context context(load(), 1);
  context.run({x.view()});
  const size_t before = heap_allocations();
  context.run({x.view()});
  CHECK(heap_allocations() == before);
}

TEST_CASE_FIXTURE(Fixture, "a wrong list of functions is refused before any hook runs") {
  functions.push_back(functions.back());
  CHECK_FAILS(load(), "\"copy\" is registered twice");
  functions.back().function = nullptr;
  CHECK_FAILS(load(), "is null");
  functions.resize(2);
  CHECK_FAILS(load(), "external functions are missing: copy (node \"b\")");
  CHECK(log.events.empty());
}

}  // namespace ingot::testing
