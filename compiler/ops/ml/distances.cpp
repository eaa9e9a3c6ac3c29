#include "compiler/ops/ml/distances.hpp"

#include "compiler/ops/core/basics.hpp"

namespace ingot {

// As a product, |a|^2 - 2 a b + |b|^2, it would lose the distances of near points that are far from 0.
Value squared_distances(Value a, Value b) {
  expect_rank(a, 2, "the first matrix");
  expect_type(expect_rank(b, 2, "the second matrix"), a.dtype(), "the second matrix");
  const Expr features = a.builder().require_equal(a.dim(1), b.dim(1), "the numbers of features");
  const Value columns = swap_axes(b, 0, 1);
  return compute(a.builder(), {a.dim(0), b.dim(0)}, [&](const Exprs& i) {
    return sum(features, [&](Expr feature) {
      const Expr difference = a(i[0], feature) - columns(feature, i[1]);
      return difference * difference;
    });
  });
}

}  // namespace ingot
