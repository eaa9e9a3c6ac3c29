#include <array>

#include "compiler/frontends/onnx/operator.hpp"
#include "compiler/frontends/onnx/operators/activation.hpp"
#include "compiler/frontends/onnx/operators/layer.hpp"
#include "compiler/ops/core/elementwise.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/ops/core/reduction.hpp"

namespace ingot {
namespace {

enum class Summary : uint8_t { mean, sum, none };

/// `logs` is [batch, classes, ...]. The node gives the labels, and perhaps a weight for each class.
Value loss_of(const OnnxNode& node, Value logs) {
  const Expr classes = logs.dim(1);
  const Shape shape = concatenated({logs.dim(0)}, part_of(logs.shape(), 2));
  const Value labels = require_shape(integers(node.input(1), "the labels"), shape, "the labels");
  const std::optional<int64_t> ignored = node.find_attr<int64_t>("ignore_index");
  const auto for_each_label = [&](const std::function<Expr(const Exprs&, Expr)>& value) {
    return compute(node.graph(), shape, [&](const Exprs& i) {
      const Expr label = cast(DType::index, labels(i));
      const Expr is_ignored = ignored ? eq(cast(DType::int64, labels(i)), *ignored) : false;
      const Expr is_class = label >= 0 && label < classes;
      return check(is_class || is_ignored, when(is_class && !is_ignored, value(i, label), 0),
                   "a label is out of range");
    });
  };
  const Value by_class = node.has_input(2) ? require_shape(node.input(2), {classes}, "the weights") : Value();
  const Value weights = for_each_label(
      [&](const Exprs&, Expr label) { return by_class.defined() ? by_class(label) : cast(logs.dtype(), 1); });
  const Value losses = weights * for_each_label([&](const Exprs& i, Expr label) {
                         return -logs(concatenated({i[0], label}, part_of(i, 1)));
                       });

  const auto total = [](Value x) { return reshape(reduce(Op::add, x, axes_from(x, 0)), {}); };
  const auto summary = choice_attr<Summary>(node, "reduction", {"mean", "sum", "none"});
  if (summary == Summary::none) return losses;
  return summary == Summary::sum ? total(losses) : total(losses) / total(weights);
}

Value negative_log_likelihood(OnnxNode& node) { return loss_of(node, as_real(node.input(0))); }

Values softmax_cross_entropy(OnnxNode& node) {
  const Value logs = log_softmax(as_real(node.input(0)), {1});
  return {loss_of(node, logs), logs};
}

constexpr auto operators = std::to_array<Operator>({
    {"NegativeLogLikelihoodLoss", negative_log_likelihood},
    {"SoftmaxCrossEntropyLoss", softmax_cross_entropy},
});

}  // namespace

OperatorFamily loss_operators() { return {"Losses", operators}; }

}  // namespace ingot
