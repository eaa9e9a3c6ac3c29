#include "compiler/schedule/cpu/scalar/scalar.hpp"

#include "compiler/schedule/generic/generic.hpp"

namespace ingot {

std::string emit_scalar(Lowering& lowering, const Stage& stage, bool uses_templates) {
  const Node& root = stage.root();
  if (uses_templates && is_heavy(root)) {
    if (is_depthwise(lowering.graph, root)) {
      if (emit_scalar_depthwise(lowering, stage)) return "depthwise";
    } else if (emit_scalar_product(lowering, stage)) {
      return root.is<primitive::MatMul>()         ? "matmul"
             : is_pointwise(lowering.graph, root) ? "pointwise"
                                                  : "conv";
    }
  }
  emit_loop_nest(lowering, stage);
  return stage.reduced.empty() ? "map" : "reduce";
}

}  // namespace ingot
