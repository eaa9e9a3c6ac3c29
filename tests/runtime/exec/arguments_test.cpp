#include <array>
#include <span>
#include <string_view>

#include "tests/runtime/fixture/heap.hpp"
#include "tests/runtime/fixture/pair.hpp"
#include "tests/runtime/floats.hpp"

namespace ingot::testing {
namespace {

/// Goes before each patch below.
constexpr std::string_view interface_patch = R"({"version": 2, "interface": {
  "inputs": [{"name": "x", "dtype": "float32"}], "overridable": [], "outputs": [{"name": "y", "dtype": "float32"}],
  "constants": [{"name": "large", "dtype": "float32", "compiled_shape": [9]}],
  "metadata": {"producer_name": "maker", "producer_version": "", "domain": "", "description": [255, 0, 1],
               "graph_name": "", "graph_description": "", "model_version": 7,
               "properties": [{"key": "labels", "value": "cat\u0000dog"}]}}})";

/// Makes the weight [1, 2, 3, 4] the default of an input w.
constexpr std::string_view default_patch = R"({
  "interface": {"overridable": [{"name": "w", "dtype": "float32"}]},
  "sizes": ["n", "elements", "given"],
  "inputs": [{"name": "x", "dtype": "float32", "shape": ["n", 4], "buffer": 0},
             {"name": "w", "dtype": "float32", "shape": [4], "buffer": 2,
              "default": {"is_given": "given", "buffer": 3, "shape": [4]}}],
  "buffers": [{"name": "x", "device": "cpu", "kind": "input"}, {"name": "y", "device": "cpu", "kind": "output"},
              {"name": "w", "device": "cpu", "kind": "input"},
              {"name": "default", "device": "cpu", "kind": "weight", "offset": 0, "bytes": 16}]
})";

/// Gives y = x, both sequences.
constexpr std::string_view sequence_patch = R"({
  "interface": {"inputs": [{"name": "x", "dtype": "float32", "sequence": true}],
                "outputs": [{"name": "y", "dtype": "float32", "sequence": true}]},
  "sizes": ["elements", "count", "width", "bytes", "table"],
  "inputs": [{"name": "x", "dtype": "float32", "shape": ["elements"], "buffer": 0},
             {"name": "x", "dtype": "int64", "shape": ["count", "width"], "buffer": 1}],
  "outputs": [{"name": "y", "dtype": "float32", "shape": ["elements"], "buffer": 2, "data_dependent": false},
              {"name": "y", "dtype": "int64", "shape": ["count", "width"], "buffer": 3, "data_dependent": false}],
  "buffers": [{"name": "x", "device": "cpu", "kind": "input"}, {"name": "x", "device": "cpu", "kind": "input"},
              {"name": "y", "device": "cpu", "kind": "output"}, {"name": "y", "device": "cpu", "kind": "output"}],
  "shapes": [{"op": "size", "to": "bytes", "fn": "mul", "args": ["elements", 4]},
             {"op": "size", "to": "table", "fn": "mul", "args": ["count", "width", 8]}],
  "steps": [{"op": "copy", "from": 0, "to": 2, "bytes": "bytes", "to_offset": 0},
            {"op": "copy", "from": 1, "to": 3, "bytes": "table", "to_offset": 0}]
})";

constexpr std::array<float, 4> tens{10, 10, 10, 10};
constexpr std::array<int64_t, 2> one_row{1, 4};
constexpr std::array<int64_t, 1> four{4};

float last_of(const DLTensor& tensor) { return tensor_elements<float>(tensor).back(); }

}  // namespace

TEST_CASE("metadata keeps its bytes, and is empty for a graph that has none") {
  const Model model(Pair({interface_patch}).graph());
  const ModelMetadata metadata = model.metadata();
  CHECK(metadata.producer_name == "maker");
  CHECK(metadata.description == std::string_view("\xff\0\1", 3));
  CHECK(metadata.model_version == 7);
  CHECK(metadata.properties.at("labels") == std::string_view("cat\0dog", 7));
  CHECK(Model(Pair().graph()).metadata().properties.empty());
  CHECK(ingot_model_metadata(nullptr) == nullptr);
}

TEST_CASE("an input with a default is listed apart, and goes by name or after the others") {
  const Model model(Pair({interface_patch, default_patch}).graph());
  CHECK(model.input_count() == 1);
  CHECK(ingot_model_input(model.handle(), 1) == nullptr);
  CHECK_FAILS(model.find_input("w"), "ingot_model_overridable");
  REQUIRE(model.overridable_count() == 1);
  CHECK(model.overridable(0).has_default == 1);
  CHECK(model.constant(0).shape[0] == 9);

  Context context(model);
  const DLTensor x = tensor_view(tens.data(), one_row);
  const DLTensor w = tensor_view(tens.data(), four);
  CHECK(last_of(context.run({x})[0]) == 40);
  CHECK(last_of(context.run({x, w})[0]) == 100);
  CHECK(last_of(context.run({x, no_value})[0]) == 40);
  CHECK_FAILS(context.run({x, w, w}), "expected at most 2 inputs");
  std::array outputs{IngotNamedTensor{"y"}};
  context.run_named(std::array{IngotNamedTensor{"w", w}, IngotNamedTensor{"x", x}}, outputs);
  CHECK(last_of(outputs[0].tensor) == 100);
  CHECK_FAILS(context.run_named(std::array{IngotNamedTensor{"large", w}}, {}), "--overridable large");
}

TEST_CASE("a sequence goes in, comes out, and may go in again without allocating") {
  Context context{Model(Pair({interface_patch, sequence_patch}).graph())};
  const float one = 1;
  const std::array tensors{tensor_view(tens.data(), one_row), tensor_view(&one, {}),
                           tensor_view(tens.data(), four)};
  const IngotSequence sequence{tensors.data(), tensors.size()};
  const auto twice = [&] {
    return sequence_tensors(context.run(context.run({sequence_view(&sequence)}))[0]);
  };
  twice();
  const size_t before = heap_allocations();
  const std::span<const DLTensor> y = twice();
  CHECK(heap_allocations() == before);
  REQUIRE(y.size() == 3);
  CHECK(shape_of(y[0]) == Sizes{1, 4});
  CHECK(y[1].ndim == 0);
  CHECK(last_of(y[1]) == 1);
  CHECK(shape_of(y[2]) == Sizes{4});
}

TEST_CASE("malformed sequences and interfaces are refused") {
  Context context{Model(Pair({interface_patch, sequence_patch}).graph())};
  const DLTensor tensor = tensor_view(tens.data(), four);
  const IngotSequence lost{nullptr, 1};
  const IngotSequence empty{};
  CHECK_FAILS(context.run({tensor}), "expected a sequence, given a tensor");
  CHECK_FAILS(context.run({sequence_view(nullptr)}), "given a null pointer");
  CHECK_FAILS(context.run({sequence_view(&lost)}), "tensors, given a null pointer");
  CHECK_FAILS(run_into(context, sequence_view(&empty), tensor), "expected null data");
  CHECK(sequence_tensors(context.run({sequence_view(&empty)})[0]).empty());
  CHECK_FAILS(Model(Pair({interface_patch, R"({"interface": {"inputs": []}})"}).graph()), "does not fit");
}

}  // namespace ingot::testing
