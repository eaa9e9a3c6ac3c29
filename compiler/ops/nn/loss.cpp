#include "compiler/ops/nn/loss.hpp"

#include "compiler/ops/core/basics.hpp"

namespace ingot {

Value negative_log_likelihood(Value logs, Value labels, Value class_weights, std::optional<int64_t> ignored,
                              LossReduction reduction) {
  const Expr classes = logs.dim(1);
  const Shape shape = concatenated({logs.dim(0)}, part_of(logs.shape(), 2));
  require_shape(integers(labels, "the labels"), shape, "the labels");
  const auto for_each_label = [&](const std::function<Expr(const Exprs&, Expr)>& value) {
    return compute(logs.builder(), shape, [&](const Exprs& i) {
      const Expr label = cast(DType::index, labels(i));
      const Expr is_ignored = ignored ? eq(cast(DType::int64, labels(i)), *ignored) : false;
      const Expr is_class = label >= 0 && label < classes;
      return check(is_class || is_ignored, when(is_class && !is_ignored, value(i, label), 0),
                   "a label is out of range");
    });
  };
  if (class_weights.defined()) require_shape(class_weights, {classes}, "the weights");
  const Value weights = for_each_label([&](const Exprs&, Expr label) {
    return class_weights.defined() ? class_weights(label) : cast(logs.dtype(), 1);
  });
  const Value losses = weights * for_each_label([&](const Exprs& i, Expr label) {
                         return -logs(concatenated({i[0], label}, part_of(i, 1)));
                       });

  const auto total = [](Value x) { return reshape(reduce(Op::add, x, axes_from(x, 0)), {}); };
  if (reduction == LossReduction::none) return losses;
  return reduction == LossReduction::sum ? total(losses) : total(losses) / total(weights);
}

}  // namespace ingot
