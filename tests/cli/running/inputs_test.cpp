#include "cli/running/inputs.hpp"

#include <algorithm>
#include <array>
#include <ingot/ingot.hpp>
#include <set>

#include "tests/cli/arrays.hpp"
#include "tests/runtime/fixture/pair.hpp"

namespace ingot::testing {
namespace {

using namespace cli;

constexpr std::array<int64_t, 2> shape{-1, 50};
constexpr std::array<const char*, 2> dim_names{"batch", nullptr};
constexpr std::array<IngotTensorInfo, 2> inputs{{
    {"x", dl_type_of<float>(), 2, shape.data(), dim_names.data(), 0},
    {"ids", dl_type_of<int64_t>(), 2, shape.data(), dim_names.data(), 0},
}};

std::vector<Tensor> tensors_of(const std::vector<NamedValue>& values) {
  std::vector<Tensor> tensors;
  for (const NamedValue& value : values) tensors.push_back(value.tensors.at(0));
  return tensors;
}

std::vector<Tensor> fill(const ShapeFlags& flags) {
  return tensors_of(gather_inputs(inputs, {}, FillMode::random, parse_shape_flags(flags)));
}

}  // namespace

TEST_CASE("shape flags take names with colons, free dimensions and scalars") {
  const ShapeChoices choices = parse_shape_flags({{"a:0:[1, ?], b/c: [-1,3] s:[]"}, {"x=y=4"}});
  CHECK(choices.input_shapes == std::map<std::string, Sizes>{{"a:0", {1, -1}}, {"b/c", {-1, 3}}, {"s", {}}});
  CHECK(choices.dims == std::map<std::string, int64_t>{{"x=y", 4}});
  for (const char* text : {"a", "a:[1", ":[1]", "a:[1.5]", "a:[-2]", "a:[1,,2]", "a:[1] a:[2]", "a:[1] b"}) {
    CHECK_FAILS(parse_shape_flags({{text}, {}}), "--input-shapes");
  }
  for (const char* text : {"n", "n=", "=1", "n=-1", "n=99999999999999999999"}) {
    CHECK_FAILS(parse_shape_flags({{}, {text}}), "is not NAME=SIZE");
  }
}

TEST_CASE("random inputs repeat, and their integers are safe as indices") {
  const std::vector<Tensor> tensors = fill({{}, {"batch=2"}});
  const Reals x = reals_of(tensors[0]);
  const Reals ids = reals_of(tensors[1]);
  CHECK(std::ranges::all_of(x, [](double value) { return value >= 0 && value < 1; }));
  CHECK(std::set(ids.begin(), ids.end()) == std::set<double>{0, 1});
  CHECK(reals_of(fill({{"ids:[2,?]"}, {}})[0]) == x);
}

TEST_CASE("filling needs one size for each free dimension") {
  CHECK_FAILS(fill({}), R"(the dimension "batch" is free)");
  CHECK_FAILS(fill({{}, {"bach=1"}}), R"(no free dimension "bach"; it has: "batch")");
  CHECK_FAILS(fill({{"y:[1,50]"}, {}}), R"(no input "y")");
  CHECK_FAILS(fill({{"x:[1,49]"}, {}}), "expected shape [batch, 50], given [1, 49]");
}

TEST_CASE("the name of a dimension only fills in what is not given") {
  const auto batches = [](const std::vector<Tensor>& tensors) {
    return Sizes{tensors[0].shape()[0], tensors[1].shape()[0]};
  };
  CHECK(batches(fill({{"x:[1,50]"}, {"batch=2"}})) == Sizes{1, 2});
  CHECK(batches(fill({{"x:[1,50] ids:[0,?]"}, {}})) == Sizes{1, 0});
  const std::array given{as_stored("x", Tensor(DType::float32, {3, 50})),
                         as_stored("ids", Tensor(DType::int64, {4, 50}))};
  CHECK(batches(tensors_of(gather_inputs(inputs, given, std::nullopt, {}))) == Sizes{3, 4});
  CHECK_FAILS(gather_inputs(inputs, given, std::nullopt, parse_shape_flags({{"x:[2,?]"}, {}})),
              "from --input-shapes, given [3, 50]");
}

TEST_CASE("given tensors are converted, and size the filled ones") {
  const std::array given{as_stored("x", Tensor(DType::float64, {3, 50}))};
  const std::vector<Tensor> tensors = tensors_of(gather_inputs(inputs, given, FillMode::ones, {}));
  CHECK(tensors[0].dtype() == DType::float32);
  CHECK(reals_of(tensors[1]) == Reals(150, 1));
  CHECK_FAILS(gather_inputs(inputs, given, std::nullopt, {}),
              R"(input "ids" (int64 [batch, 50]) is missing)");
}

}  // namespace ingot::testing
