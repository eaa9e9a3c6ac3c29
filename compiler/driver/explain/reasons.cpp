#include "compiler/driver/explain/reasons.hpp"

#include "compiler/support/error.hpp"

namespace ingot {

Explanation::Reason reason_for(JoinObstacle obstacle) {
  using enum JoinObstacle;
  switch (obstacle) {
    case product: return {"product", "a matrix product or convolution starts a kernel of its own"};
    case own_sum:
      return {"own-sum",
              "a node with a sum inside its formula, such as a pooling, starts a kernel of its own"};
    case concatenation:
      return {"concatenation", "a concatenation picks from its parts, so it joins the kernel of none"};
    case routine: return {"routine", "a routine, such as a sort or a scatter, is a kernel of its own"};
    case custom_kernel:
      return {"custom-kernel",
              "a user's explicit or scheduled loops are a kernel of their own; a tensor expression without a "
              "schedule can fuse"};
    case plan_step:
      return {"plan-step", "a step of the plan or an external call reads and writes whole tensors in memory"};
    case in_place:
      return {"in-place",
              "the parts of the concatenation are written straight into it, and it is read from memory"};
    case step_between:
      return {"step-between",
              "a step of the plan runs between them: control flow, an external call, or a size that is read, "
              "checked or drawn"};
    case size_cap: return {"size-cap", "the kernel before it has as many operations as a kernel may hold"};
    case other_positions:
      return {"other-positions",
              "it reads other positions than the one that the kernel before it has just computed"};
    case after_slice:
      return {"after-slice",
              "it reads a slice, which the kernel before it computes at only some of its positions"};
    case broadcast:
      return {"broadcast", "it broadcasts the value to a shape that the kernel before it does not walk"};
    case later_input:
      return {"later-input",
              "it also needs a later kernel's result, and the kernel before it cannot wait: it has been read "
              "already"};
    case other_axes: return {"other-axes", "the kernel before it reduces along other axes"};
    case partial_axes:
      return {"partial-axes", "after a reshape, it does not reduce along whole axes of the kernel before it"};
    case reduction_after_sum:
      return {"reduction-after-sum",
              "a reduction cannot join a kernel that starts with a product, a convolution or another sum in "
              "a formula"};
    case joined_another: return {"joined-another", "it joined the kernel of another input"};
  }
  bug("an obstacle has no reason");
}

Explanation::Reason reason_for(InlineObstacle obstacle) {
  using enum InlineObstacle;
  switch (obstacle) {
    case needs_memory:
      return {"needs-memory",
              "its result must be in memory, as an output or for a routine, a concatenation or a step of the "
              "plan"};
    case too_deep: return {"too-deep", "too many nodes before it would have to be computed there too"};
    case several_reads:
      return {"several-reads", "its elements may be read more than once, or past a step of the plan"};
    case too_costly: return {"too-costly", "it is too much work to repeat inside a product or convolution"};
  }
  bug("an obstacle has no reason");
}

Explanation::Reason reason_for(ChainObstacle obstacle) {
  using enum ChainObstacle;
  switch (obstacle) {
    case no_pattern:
      return {"chain-pattern",
              "chain-stages joins only attention, and a pointwise convolution to a depthwise one"};
    case stores_more:
      return {"chain-results",
              "chain-stages needs each kernel to store just one result, whole and in a buffer of its own"};
    case other_readers:
      return {"chain-readers",
              "chain-stages needs results that only the next kernel reads, and that are no outputs"};
    case step_between:
      return {"chain-step-between", "chain-stages joins no kernels across a step of the plan"};
    case constant_weights:
      return {"chain-constant-weights",
              "chain-stages does not take a product by constant weights for attention"};
    case variable_weights:
      return {"chain-variable-weights", "chain-stages joins only convolutions with constant weights"};
    case other_layout:
      return {
          "chain-layout",
          "chain-stages needs each result to be read once, in the shape and order in which it was computed"};
    case no_template: return {"chain-template", "the target has no template for this chain"};
  }
  bug("an obstacle has no reason");
}

}  // namespace ingot
