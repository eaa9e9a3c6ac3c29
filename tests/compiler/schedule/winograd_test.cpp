// Every one of Winograd's transforms, on constants that the simplifier folds.
#include <cmath>

#include "compiler/schedule/cpu/conv/winograd/transform.hpp"
#include "tests/compiler/helpers.hpp"

namespace ingot {
namespace {

using Kind = WinogradTransform::Kind;

void check_transform(int64_t side, int64_t taps, Kind kind) {
  const WinogradTransform transform(side, taps, kind);
  Exprs inputs;
  Exprs filter;
  for (int64_t i = 0; i < transform.inputs(); ++i) {
    const int64_t source = kind == Kind::doubled ? (i + 1) / 2 : i;
    inputs.emplace_back(std::sin(source + 1));
  }
  for (int64_t i = 0; i < taps; ++i) filter.emplace_back(std::cos(i * i));
  Exprs products = transform.of_input(inputs);
  const Exprs weights = transform.of_filter(filter);
  for (size_t point = 0; point < products.size(); ++point) products[point] = products[point] * weights[point];

  const Exprs outputs = transform.of_products(products);
  for (int64_t i = 0; i < side; ++i) {
    Expr sum = 0.0;
    for (int64_t tap = 0; tap < taps; ++tap) sum = sum + inputs[i + tap] * filter[tap];
    CHECK((abs(outputs[i] - sum * transform.scale()) < 1e-11) == true);
  }
  CHECK(transform.points() == transform.inputs() - (kind == Kind::doubled && side > 1 ? 1 : 0));
  CHECK(transform.error_growth() < 21);
}

TEST_CASE("each of Winograd's transforms gives the plain sums") {
  for (const Kind kind : {Kind::plain, Kind::exact, Kind::doubled}) {
    for (int64_t side = 1; side <= 12; ++side) {
      for (int64_t taps = 1; taps <= 12; ++taps) {
        if (WinogradTransform::exists(side, taps, kind)) check_transform(side, taps, kind);
      }
    }
  }
}

}  // namespace
}  // namespace ingot
