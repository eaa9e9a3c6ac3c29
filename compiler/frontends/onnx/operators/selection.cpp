#include "compiler/ops/core/selection.hpp"
#include "compiler/frontends/onnx/operators/operands.hpp"

namespace ingot {
namespace {

/// Without an axis, these work on all the elements in a row.
Value data_of(const OnnxNode& node) {
  return node.has_attr("axis") ? node.input(0) : flattened(node.input(0));
}

Value compress(OnnxNode& node) {
  const Value condition =
      expect_rank(expect_type(node.input(1), DType::boolean, "the condition"), 1, "the condition");
  const Value x = data_of(node);
  return gather(x, true_positions(condition), node.attr("axis", 0));
}

Values unique(OnnxNode& node) {
  return unique(data_of(node), node.attr("axis", 0), node.flag("sorted", true));
}

Value non_zero(OnnxNode& node) { return non_zero(node.input(0)); }

Values top_k(OnnxNode& node) {
  node.ignore<int64_t>("sorted");  // sorted results suit both values
  const Expr k = node.opset() < 10 ? node.attr<int64_t>("k") : sizes_in(scalar_input(node, 1))[0];
  return top_k(node.input(0), node.attr("axis", -1), k, node.flag("largest", true));
}

Value non_max_suppression(OnnxNode& node) {
  const auto threshold = [&](size_t position) {
    return expect_type(scalar_input(node, position), DType::float32, "a threshold");
  };
  const Suppression how{node.has_input(2) ? sizes_in(scalar_input(node, 2))[0] : 0,
                        node.has_input(3) ? threshold(3) : scalar(node.graph(), DType::float32, 0),
                        node.has_input(4) ? threshold(4) : Value(), node.flag("center_point_box")};
  return non_max_suppression(node.input(0), node.input(1), how);
}

constexpr auto operators = std::to_array<Operator>({
    {"Compress", compress, Halves::keep, moves_codes},
    {"NonMaxSuppression", non_max_suppression},
    {"NonZero", non_zero},
    {"TopK", top_k},
    {"Unique", unique},
});

}  // namespace

OperatorFamily selection_operators() { return {"Sorting and selection", operators}; }

}  // namespace ingot
