// A mean is rounded, and a norm then divides that error by the row's deviation. For a flat row, such as
// padding or silence, it would turn last bits into numbers near 1. The mean of the differences is that error:
//
//   d = x - mean(x)     ->   d - c,  where c = mean(d)
//   sum((d - c)^2)      ->   sum(d^2) - n c^2
//
// The second form takes its sum in the same pass along the row as c does.
#include "compiler/passes/simplify/refine_means.hpp"

#include <limits>
#include <unordered_map>

#include "compiler/ops/core/elementwise.hpp"
#include "compiler/ops/core/reduction.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/patterns.hpp"

namespace ingot {
namespace {

/// What a value is to the rows of `x` along `axes`.
struct Statistic {
  enum class Kind : uint8_t { sum, mean, centred, squared };

  Kind kind = Kind::sum;
  Value x;
  std::vector<int64_t> axes;
  Value difference;  ///< d, from `centred` on
  Value correction;  ///< c
  size_t origin = 0;

  [[nodiscard]] Expr length() const { return element_count(permuted(x.shape(), axes)); }
};

class Refiner {
 public:
  std::optional<Value> operator()(Builder& builder, const Node& node) {
    if (node.is_plan_step() && !node.is<primitive::Require>()) statistics_.clear();  // `x` may have changed
    if (!node.definition.defined() || !is_float(node.definition.dtype())) return std::nullopt;
    if (is_half(node.definition.dtype())) return std::nullopt;  // only a cast gives one
    if (const auto* reduce = node.as<primitive::Reduce>(); reduce != nullptr && reduce->combiner == Op::add) {
      const Statistic* squares = find(node.inputs[0], Kind::squared);
      if (squares != nullptr && squares->axes == reduce->axes) return sum_of_squares(builder, *squares);
      statistics_[node.output()] = {Kind::sum, {builder, node.inputs[0]}, reduce->axes};
    }
    const auto* map = node.as<primitive::Map>();
    if (map == nullptr || node.inputs.empty()) return std::nullopt;

    const DType dtype = node.definition.dtype();
    const Expr first = element(0, dtype, {});
    const auto derive = [&](Kind kind, Statistic source) {
      source.kind = kind;
      source.origin = node.origin;
      statistics_[node.output()] = std::move(source);
    };
    if (const Statistic* sum = find(node.inputs[0], Kind::sum)) {
      if (map->formula == first / cast(dtype, sum->length())) derive(Kind::mean, *sum);
    } else if (const Statistic* centred = find(node.inputs[0], Kind::centred)) {
      if (map->formula == first * first) derive(Kind::squared, *centred);
    }
    const Statistic* average = find(node.inputs.back(), Kind::mean);
    if (average == nullptr || average->x.id() != node.inputs[0] || node.inputs.size() != 2 ||
        map->formula != first - element(1, dtype, {})) {
      return std::nullopt;
    }
    return centre(*average, {builder, node.inputs[1]});
  }

 private:
  using Kind = Statistic::Kind;

  [[nodiscard]] const Statistic* find(ValueId value, Kind kind) const {
    const auto found = statistics_.find(value);
    return found != statistics_.end() && found->second.kind == kind ? &found->second : nullptr;
  }

  Value centre(Statistic rows, Value average) {
    rows.kind = Kind::centred;
    rows.difference = rows.x - average;
    rows.correction = map(mean(rows.difference, rows.axes), [](Expr error) {
      return select(abs(error) < std::numeric_limits<double>::infinity(), error, 0);
    });
    const Value centred = rows.difference - rows.correction;
    statistics_[centred.id()] = std::move(rows);
    return centred;
  }

  static Value sum_of_squares(Builder& builder, const Statistic& rows) {
    const size_t origin = builder.origin();
    builder.set_origin(rows.origin);
    const Value squares = rows.difference * rows.difference;
    builder.set_origin(origin);
    return map({reduce(Op::add, squares, rows.axes), rows.correction},
               [&](const Exprs& v) { return centred_squares(v[0], v[1], rows.length()); });
  }

  std::unordered_map<ValueId, Statistic> statistics_;
};

}  // namespace

Expr centred_squares(Expr squares, Expr mean, Expr length) {
  const Expr is_finite = squares < std::numeric_limits<double>::infinity();
  return select(is_finite, max(squares - mean * mean * cast(squares.dtype(), length), 0), squares);
}

Changes refine_means(Graph& graph, const PassContext&) {
  rewrite_nodes(graph, Refiner());
  return {};
}

}  // namespace ingot
