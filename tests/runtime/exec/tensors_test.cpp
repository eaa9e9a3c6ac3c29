#include <array>

#include "tests/runtime/fixture/pair.hpp"
#include "tests/runtime/floats.hpp"

namespace ingot::testing {
namespace {

/// Adds an input "mask" that must have the shape of x.
constexpr std::string_view two_inputs = R"({
  "inputs": [{"name": "x", "dtype": "float32", "shape": ["n", 4], "buffer": 0},
             {"name": "mask", "dtype": "float32", "shape": ["n", 4], "buffer": 3}],
  "buffers": [{"name": "x", "device": "cpu", "kind": "input"},
              {"name": "y", "device": "cpu", "kind": "output"},
              {"name": "w", "device": "cpu", "kind": "weight", "offset": 0, "bytes": 16},
              {"name": "mask", "device": "cpu", "kind": "input"}]
})";

}  // namespace

TEST_CASE("a wrong tensor is reported with expected and given, and the Context goes on") {
  Context context{Model(Pair().graph())};
  const Floats x = rows(2);
  DLTensor input = x.view();
  Sizes other;
  const char* message = nullptr;
  SUBCASE("type") {
    input.dtype = dl_type_of<int32_t>();
    message = R"(input "x": expected type float32, given int32)";
  }
  SUBCASE("rank") {
    input.ndim = 1;
    message = "expected shape [n, 4], given [2]";
  }
  SUBCASE("fixed dimension") {
    input = tensor_view(x.values.data(), other = {4, 2});
    message = "expected shape [n, 4], given [4, 2]";
  }
  SUBCASE("negative dimension") {
    input = tensor_view(x.values.data(), other = {-1, 4});
    message = "negative dimension";
  }
  SUBCASE("overflow") {
    input = tensor_view(x.values.data(), other = {INT64_MAX, 4});
    message = "too large";
  }
  SUBCASE("strides") {
    other = {1, 2};
    input.strides = other.data();
    message = "expected dense row-major strides [4, 1], given [1, 2]";
  }
  SUBCASE("device") {
    input.device = {kDLCUDA, 0};
    message = "expected device cpu, given cuda:0";
  }
  SUBCASE("alignment") {
    input.byte_offset = 1;
    message = "aligned to 4 bytes";
  }
  SUBCASE("no data") {
    input.data = nullptr;
    message = "null pointer";
  }
  CHECK_FAILS(context.run({input}), message);
  CHECK(values_of(context.run({x.view()})[0]) == Values{1, 2, 3, 4, 1, 2, 3, 4});
}

TEST_CASE("offsets, odd strides on an axis of one, and empty tensors are fine") {
  Context context{Model(Pair().graph())};
  const Floats padded{{1, 4}, {9, 1, 1, 1, 1}};
  Sizes strides{77, 1};
  DLTensor input = padded.view();
  input.byte_offset = sizeof(float);
  input.strides = strides.data();
  CHECK(values_of(context.run({input})[0]) == Values{1, 2, 3, 4});
  CHECK(shape_of(context.run({rows(0).view()})[0]) == Sizes{0, 4});
}

TEST_CASE("the caller's output is written in place, if it fits and overlaps nothing") {
  Context context{Model(Pair().graph())};
  const Floats x = rows(1);
  Floats y = rows(1, 0);
  run_into(context, x.view(), y.view());
  CHECK(y.values == Values{1, 2, 3, 4});
  CHECK_FAILS(run_into(context, x.view(), rows(2).view()), "expected shape [n=1, 4], given [2, 4]");

  Values memory(8, 1);
  const auto at = [&](size_t first) { return tensor_view(&memory[first], x.shape); };
  CHECK_FAILS(run_into(context, at(0), at(0)), R"(output "y" overlaps input "x")");
  CHECK_FAILS(run_into(context, at(0), at(3)), "overlaps");
  CHECK_FAILS(run_into(context, at(3), at(0)), "overlaps");
  run_into(context, at(0), at(4));
  CHECK(memory == Values{1, 1, 1, 1, 1, 2, 3, 4});
}

TEST_CASE("an output that the Context owns can feed the next run") {
  Context context{Model(Pair().graph())};
  const std::span<const DLTensor> first = context.run({rows(1).view()});
  CHECK(values_of(context.run(context.run(first))[0]) == Values{1, 8, 27, 64});
}

TEST_CASE("inputs must agree on a shared dimension, and may share memory") {
  Context context{Model(Pair({two_inputs}).graph())};
  const Floats x = rows(2);
  CHECK_FAILS(context.run({x.view(), rows(3).view()}), R"("mask": expected shape [n=2, 4], given [3, 4])");
  CHECK_FAILS(context.run({x.view()}), R"(expected 2 inputs ("x", "mask"), given 1)");
  CHECK(values_of(context.run({x.view(), x.view()})[0]).back() == 4);
}

TEST_CASE("tensors go by name in any order") {
  Context context{Model(Pair({two_inputs}).graph())};
  const Floats ones = rows(1);
  const Floats twos = rows(1, 2);
  const IngotNamedTensor mask{"mask", ones.view()};
  const IngotNamedTensor x{"x", twos.view()};
  std::array<IngotNamedTensor, 1> outputs{{{"y", {}}}};
  context.run_named(std::array{mask, x}, outputs);
  CHECK(values_of(outputs[0].tensor) == Values{2, 4, 6, 8});
  CHECK_NOTHROW(context.run_named(std::array{x, mask}, {}));
  CHECK_FAILS(context.run_named(std::array{x}, outputs), R"(input "mask" is missing)");
  CHECK_FAILS(context.run_named(std::array{x, x}, outputs), "given twice");
  CHECK_FAILS(context.run_named(outputs, outputs), R"(no input "y")");
  CHECK_FAILS(context.run_named(std::array{x, mask}, outputs, {.stream = &context}), "takes no stream");
}

TEST_CASE("output shapes are known before a run, unless they depend on data") {
  const Sizes shape{7, 4};
  const std::array inputs{tensor_view<float>(nullptr, shape)};
  Context scale{Model(Pair().graph())};
  CHECK(shape_of(scale.infer_shapes(inputs)[0]) == shape);
  Context positives{Model(Pair({positives_patch}).graph())};
  CHECK(shape_of(positives.infer_shapes(inputs)[0]) == Sizes{-1});
}

TEST_CASE("a data-dependent output is owned by the Context, or checked once its size is known") {
  Context context{Model(Pair({positives_patch}).graph())};
  const Floats x{{1, 4}, {5, -1, 0, 7}};
  CHECK(values_of(context.run({x.view()})[0]) == Values{5, 7});
  CHECK(shape_of(context.run({rows(3, -1).view()})[0]) == Sizes{0});
  CHECK(shape_of(context.run({rows(100000).view()})[0]) == Sizes{400000});

  Floats y{{2}, {0, 0}};
  run_into(context, x.view(), y.view());
  CHECK(y.values == Values{5, 7});
  CHECK_FAILS(run_into(context, rows(1).view(), y.view()), "expected shape [count=4], given [2]");
}

}  // namespace ingot::testing
