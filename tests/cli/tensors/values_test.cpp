#include <limits>

#include "cli/tensors/compare.hpp"
#include "cli/tensors/convert.hpp"
#include "tests/cli/arrays.hpp"
#include "tests/runtime/fixture/pair.hpp"

namespace ingot::testing {
namespace {

using namespace cli;
using enum DType;

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

}  // namespace

TEST_CASE("conversions stay within a kind of number, and within range") {
  CHECK(reals_of(convert(array_of(float64, {0.1, -infinity}), float32)) == Reals{0.1F, -infinity});
  CHECK(reals_of(convert(array_of(int32, {-7}), int64)) == Reals{-7});
  CHECK(reals_of(convert(array_of(int64, {0, 1}), boolean)) == Reals{0, 1});
  CHECK(reals_of(convert(array_of(uint16, {0x3fc0}), bfloat16)) == Reals{1.5});
  CHECK_FAILS(convert(array_of(float64, {1e300}), float32), "1e+300, which does not fit");
  CHECK_FAILS(convert(array_of(int64, {1e10}), int32), "10000000000, which does not fit");
  CHECK_FAILS(convert(array_of(int64, {2}), boolean), "does not fit");
  CHECK_FAILS(convert(array_of(int64, {-1}), uint64), "does not fit");
  CHECK_FAILS(convert(array_of(uint64, {1e19}), int64), "does not fit");
  CHECK_FAILS(convert(array_of(float32, {1}), int64), "expected type int64, given float32");
  CHECK_FAILS(convert(array_of(uint8, {1}), float32), "expected type float32, given uint8");
}

TEST_CASE("floats compare within a tolerance, but NaN and infinity only to themselves") {
  const auto matches = [](double actual, double expected) {
    return compare(array_of(float32, {actual}), array_of(float64, {expected}), {0.01, 0.5}).matches();
  };
  CHECK(matches(101.5, 100));
  CHECK_FALSE(matches(101.6, 100));
  CHECK(matches(not_a_number, not_a_number));
  CHECK(matches(infinity, infinity));
  CHECK_FALSE(matches(not_a_number, 0));
  CHECK_FALSE(matches(0, not_a_number));
  CHECK_FALSE(matches(0, infinity));
  CHECK_FALSE(matches(-infinity, infinity));
}

TEST_CASE("integers compare exactly, and a difference says where it is") {
  Tensor large = array_of(int64, {0});
  large.set_integer(0, (int64_t{1} << 60) + 1);
  CHECK_FALSE(compare(large, array_of(int64, {0x1p60}), {1, 1}).matches());

  const Tensor actual = array_of(int32, {1, 2, 3, 4}).reshaped({2, 2});
  const Tensor expected = array_of(int32, {0, 2, 9, 4});
  CHECK(compare(actual, expected.reshaped({2, 2}), {}).difference ==
        "2 of 4 elements differ, most at [1, 0]: expected 9, got 3");
  CHECK(compare(actual, expected, {}).difference == "expected shape [4], got [2, 2]");
}

}  // namespace ingot::testing
