#include "compiler/ops/ml/forest.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "compiler/ir/graph/algorithm.hpp"
#include "compiler/ops/core/formula.hpp"

namespace ingot {
namespace {

struct Nearest {
  int64_t key;
  double value;
};

Nearest nearest(double value, DType real) {
  constexpr double largest = std::numeric_limits<float>::max();
  const auto single = static_cast<float>(std::isinf(value) ? value : std::clamp(value, -largest, largest));
  const bool is_single = real == DType::float32;
  const int64_t magnitude =
      is_single ? std::bit_cast<int32_t>(std::abs(single)) : std::bit_cast<int64_t>(std::abs(value));
  return {value < 0 ? -magnitude : magnitude, is_single ? single : value};
}

}  // namespace

int64_t key_at_most(double value, DType real) {
  const Nearest near = nearest(value, real);
  return near.value <= value ? near.key : near.key - 1;
}

int64_t key_below(double value, DType real) {
  const Nearest near = nearest(value, real);
  return near.value < value ? near.key : near.key - 1;
}

Expr key_of(Expr value, Expr column) {
  const DType type = key_type(value.dtype());
  const Expr least = identity_of(Op::max, type);
  const Expr greatest = identity_of(Op::min, type);
  const Expr bits = bitcast(type, value);
  const Expr magnitude = bits & greatest;
  return select(ne(value, value), select(eq(column & 1, 1), greatest, least),
                select(bits < 0, -magnitude, magnitude));
}

Value forest_totals(const Values& inputs, int64_t targets, Op combiner) {
  const Value x = inputs[ForestInput::features];
  const Value roots = inputs[ForestInput::roots];
  const Value branches = inputs[ForestInput::branches];
  const Value weights = inputs[ForestInput::weights];
  const auto index = [](Expr number) { return cast(DType::index, number); };

  const auto write = [&](Code& code, const Results& results) {
    const Expr row = code.tasks(x.dim(0));
    const Result& totals = results[0];
    code.loop("target", targets,
              [&](Expr target) { code.store(totals(row, target), identity_of(combiner, x.dtype())); });
    code.loop("tree", roots.dim(0), [&](Expr tree) {
      const Expr node = code.let("node", index(roots(tree)));
      code.repeat(node >= 0, [&] {
        const auto field = [&](int number) { return branches(node, number); };
        const Expr column =
            code.let("column", inputs[ForestInput::columns](index(field(BranchField::column))));
        const Expr key = key_of(x(row, feature_of(column)), column);
        code.assign(node, index(select(key > field(BranchField::threshold), field(BranchField::high_child),
                                       field(BranchField::low_child))));
      });
      const Expr leaf = -1 - node;
      code.loop("vote", weights.dim(1), [&](Expr vote) {
        const Expr total = totals(row, index(inputs[ForestInput::targets](leaf)) + vote);
        code.store(total, make(combiner, {total, weights(leaf, vote)}));
      });
    });
  };
  return routine({algorithm::Forest{combiner}}, inputs, {{x.dtype(), {x.dim(0), targets}}}, write)[0];
}

}  // namespace ingot
