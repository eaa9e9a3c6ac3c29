//   product(dequantize a, dequantize b)      ->   float(integer product(a, b)) * (scale of a * scale of b)
//   quantize(dequantize a)                   ->   a, if the parameters are the same
//   quantize(max_pool(dequantize a))         ->   max_pool(quantize(dequantize a)), and so for Concat and Pad
#include <algorithm>

#include "compiler/ops/core/elementwise.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/passes/passes.hpp"
#include "compiler/passes/patterns.hpp"
#include "compiler/passes/quantize/dequantized.hpp"

namespace ingot {
namespace {

/// How far an integer can lie from its zero point.
int64_t reach_of(const Codes& codes) {
  const auto zero_point = constant_scalar(codes.zero_point);
  if (!zero_point) return UINT8_MAX;
  const DType dtype = codes.integers.dtype();
  const int64_t zero = *zero_point->as_integer();
  return std::max(zero - lowest_of(dtype).integer, highest_of(dtype).integer - zero);
}

/// The float product that it replaces could not overflow.
bool fits_int32(const Quantized& a, const Quantized& b, Expr depth) {
  return depth->bounds.high <= INT32_MAX / (reach_of(a.codes) * reach_of(b.codes));
}

/// Whether the scale and the zero point are the same all along these axes.
bool is_uniform(const Quantized& x, int64_t first_axis, int64_t axes) {
  return std::ranges::all_of(Values{x.scale, x.codes.zero_point}, [&](Value parameter) {
    return parameter.rank() == 0 ||
           element_count(part_of(parameter.shape(), first_axis, first_axis + axes)) == 1;
  });
}

std::optional<Value> integer_product(const Node& node, const Quantized& a, const Quantized& b) {
  const Value left = a.codes.integers;
  const Value right = b.codes.integers;
  const auto* conv = node.as<primitive::Conv>();
  if (conv == nullptr) {
    const bool fits = is_uniform(a, left.rank() - 1, 1) && is_uniform(b, right.rank() - 2, 1) &&
                      fits_int32(a, b, left.dim(-1));
    return fits ? std::optional(quantized_matmul(a, b)) : std::nullopt;
  }
  const bool fits = is_uniform(a, 0, left.rank()) && is_uniform(b, 1, right.rank() - 1) &&
                    fits_int32(a, b, element_count(part_of(right.shape(), 1)));
  if (!fits) return std::nullopt;
  const Value filter_scale = b.scale.rank() == 0 ? b.scale : squeeze(b.scale, {1});
  const Value sums =
      centred_conv({left, reshape(a.codes.zero_point, {})}, b.codes, conv->window, conv->groups);
  return cast(DType::float32, sums) * (a.scale * filter_scale);
}

class Rewriting {
 public:
  std::optional<ValueId> operator()(Builder& builder, const Node& node) {
    dequantized_.note(builder, node);
    if (ends_basic_block(node)) readers_.clear();
    if (!node.definition.defined()) return std::nullopt;
    const auto result = node.is<primitive::Quantize>() ? quantized(builder, node) : product(node);
    if (result) return result->id();
    if (reads_only_dequantized(builder.graph(), node)) readers_.emplace(node.output(), node);
    return std::nullopt;
  }

 private:
  [[nodiscard]] bool reads_only_dequantized(const Graph& graph, const Node& node) const {
    return !node.inputs.empty() && std::ranges::all_of(node.inputs, [&](ValueId input) {
      return !is_float(graph[input].type.dtype) || dequantized_.find(input) != nullptr;
    });
  }

  [[nodiscard]] std::optional<Value> product(const Node& node) const {
    if (!node.is<primitive::MatMul, primitive::Conv>()) return std::nullopt;
    const Quantized* a = dequantized_.find(node.inputs[0]);
    const Quantized* b = dequantized_.find(node.inputs[1]);
    return a != nullptr && b != nullptr ? integer_product(node, *a, *b) : std::nullopt;
  }

  [[nodiscard]] std::optional<Value> quantized(Builder& builder, const Node& node) const {
    const Value scale(builder, node.inputs[1]);
    const Value zero_point(builder, node.inputs[2]);
    const auto step = constant_scalar(scale);
    const auto zero = constant_scalar(zero_point);
    // With such a scale, quantizing keeps the order of values, and undoes dequantizing.
    if (!step || !zero || !is_moderate_scale(*step)) return std::nullopt;

    const auto as_stored = [&](ValueId real) {
      const Quantized* source = dequantized_.find(real);
      const bool is_same = source != nullptr && constant_scalar(source->scale) == step &&
                           constant_scalar(source->codes.zero_point) == zero;
      return is_same ? source->codes.integers : Value();
    };
    if (const Value same = as_stored(node.inputs[0]); same.defined()) return same;
    const auto reader = readers_.find(node.inputs[0]);
    if (reader == readers_.end()) return std::nullopt;
    const auto codes_of = [&](ValueId real) {
      const Value same = as_stored(real);
      return same.defined() ? same : quantize({builder, real}, scale, zero_point);
    };
    return chosen_among_codes(builder, reader->second, zero_point.dtype(), codes_of,
                              [&](Expr real) { return code_of(real / *step, *zero); });
  }

  DequantizedValues dequantized_;
  std::unordered_map<ValueId, Node> readers_;  ///< the nodes that read no other floats, by their result
};

}  // namespace

Changes use_integers(Graph& graph, const PassContext&) {
  if (std::ranges::none_of(graph.nodes, &Node::is<primitive::Dequantize>)) return {};
  rewrite_nodes(graph, Rewriting());
  return remove_absorbed_nodes(graph);
}

}  // namespace ingot
