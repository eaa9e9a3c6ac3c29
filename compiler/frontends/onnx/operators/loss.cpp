#include "compiler/ops/nn/loss.hpp"
#include "compiler/frontends/onnx/operators/operands.hpp"
#include "compiler/ops/nn/activation.hpp"

namespace ingot {
namespace {

Value loss_of(const OnnxNode& node, Value logs) {
  return negative_log_likelihood(logs, node.input(1), node.find_input(2),
                                 node.find_attr<int64_t>("ignore_index"),
                                 choice_attr<LossReduction>(node, "reduction", {"mean", "sum", "none"}));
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
