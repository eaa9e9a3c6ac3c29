#include "compiler/passes/quantize/quantized_products.hpp"

#include <algorithm>
#include <vector>

#include "compiler/ops/core/elementwise.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/linear.hpp"
#include "compiler/ops/core/movement.hpp"
#include "compiler/ops/core/reduction.hpp"
#include "compiler/ops/quantized/hadamard.hpp"
#include "compiler/ops/quantized/quantized.hpp"
#include "compiler/passes/quantize/weight_uses.hpp"

namespace ingot {
namespace {

/// The second byte of a 16-bit activation cuts a step of the first into so many.
constexpr double fine_steps = 2 * INT8_MAX;

template <class Element>
Tensor tensor_of(DType dtype, const std::vector<Element>& elements, std::vector<int64_t> shape) {
  Tensor tensor(dtype, std::move(shape));
  std::ranges::copy(elements, tensor.elements<Element>().begin());
  return tensor;
}

/// A constant that broadcasts along the channels of the product's input, or of its result.
Value along_channels(const WeightedProduct& product, const std::vector<float>& values) {
  std::vector<int64_t> shape(product.input.rank() - product.channel_axis(), 1);
  shape[0] = std::ssize(values);
  return product.input.builder().constant(tensor_of(DType::float32, values, shape));
}

/// As [depth, columns].
Value narrow_weights(Builder& graph, const WeightMatrix& matrix, const LayerChoice& choice,
                     const Rounding& rounding) {
  const Grid grid = grid_of(choice.precision, matrix.depth());
  const Tensor codes = codes_of(matrix, choice, rounding);
  const std::vector blocks{matrix.columns(), grid.blocks(matrix.depth())};
  return quantized_matrix(graph,
                          {codes,
                           {1},
                           grid.block,
                           tensor_of(DType::float32, rounding.scales, blocks),
                           tensor_of(DType::uint8, rounding.zeros, blocks)},
                          DType::float32);
}

Value weight_only_product(const WeightedProduct& product, Value input, const LayerChoice& choice,
                          const Rounding& rounding) {
  const Value matrix = narrow_weights(input.builder(), product.weights, choice, rounding);
  const auto* kind = product.node.as<primitive::Conv>();
  const Value result = kind == nullptr
                           ? matmul(input, matrix)
                           : conv(input, product.weights.view().restore(matrix), kind->window, kind->groups);
  return rounding.offsets.empty() ? result : result + along_channels(product, rounding.offsets);
}

/// In the shape of the node's operand.
Value signed_weights(const WeightedProduct& product, const LayerChoice& choice, const Rounding& rounding) {
  Builder& graph = product.input.builder();
  const Tensor codes = codes_of(product.weights, choice, rounding);
  const Tensor weights(DType::int8, *static_sizes(graph.graph().shape(product.node.inputs[1])));
  const MatrixView view(weights.shape(),
                        axes_besides(product.weights.is_convolution() ? 0 : 1, weights.shape().size()));
  for_each_band(product.weights,
                [&, from = codes.bytes(), to = weights.bytes()](int64_t first, int64_t count) {
                  for (int64_t k = 0; k < view.depth(); ++k) {
                    for (int64_t column = first; column < first + count; ++column)
                      to[view.position(k, column)] = from[column * view.depth() + k] ^ std::byte{0x80};
                  }
                });
  return graph.constant(weights);
}

/// An input as a real number of steps.
struct Steps {
  Value count;
  Value size;  ///< undefined for 1
  Expr zero_point;
};

Steps steps_of(const WeightedProduct& product, Value input, const InputCoding& coding) {
  if (coding.range) return {input, {}, cast(DType::uint8, int{coding.range->zero_point})};
  constexpr double least_peak = 1e-30;  // its step is still a normal number
  const int levels = coding.is_unsigned ? UINT8_MAX : INT8_MAX;
  Value peak = reduce(Op::max, abs(input), {product.channel_axis()});
  peak = max(reduce(Op::max, peak, axes_from(peak, product.channel_axis() + 1)), least_peak);
  return {input * (levels / peak), peak / levels, cast(coding.is_unsigned ? DType::uint8 : DType::int8, 0)};
}

Value integer_product(const WeightedProduct& product, Value input, const LayerChoice& choice,
                      const Rounding& rounding) {
  Builder& graph = input.builder();
  const Codes weights{signed_weights(product, choice, rounding), scalar(graph, DType::int8, 0)};
  const auto sums_of = [&](Value codes, Expr zero_point) {
    const Codes left{codes, scalar(graph, codes.dtype(), zero_point)};
    const auto* kind = product.node.as<primitive::Conv>();
    return cast(DType::float32, kind == nullptr ? centred_matmul(left, weights)
                                                : centred_conv(left, weights, kind->window, kind->groups));
  };
  const auto rounded = [&](Value count, Expr zero_point) {
    if (!choice.input.range) return map(count, [&](Expr steps) { return code_of(steps, zero_point); });
    return quantize(count, scalar(graph, DType::float32, 1), scalar(graph, zero_point.dtype(), zero_point));
  };

  const auto [count, size, zero_point] = steps_of(product, input, choice.input);
  const Value codes = rounded(count, zero_point);
  Value sums = sums_of(codes, zero_point);
  if (choice.precision == Precision::int16) {
    const Value rest = count - (cast(DType::float32, codes) - cast(DType::float32, zero_point));
    const Expr zero = cast(DType::int8, 0);
    sums = sums + sums_of(rounded(rest * fine_steps, zero), zero) * (1 / fine_steps);
  }

  std::vector<float> scales = rounding.scales;
  for (float& scale : scales) scale *= choice.input.range ? choice.input.range->step : 1;
  std::vector<float> offsets = rounding.offsets;
  offsets.resize(scales.size());
  if (!size.defined()) return sums * along_channels(product, scales) + along_channels(product, offsets);
  return map({sums, size, along_channels(product, scales), along_channels(product, offsets)},
             [](const Exprs& x) { return fma(x[0] * x[2], x[1], x[3]); });
}

}  // namespace

QuantizedProducts::QuantizedProducts(std::span<const LayerChoice> layers) : layers_(layers) {
  for (size_t layer = 0; layer < layers.size(); ++layer) {
    if (layers[layer].precision == Precision::unchanged) continue;
    for (const auto& rounding : layers[layer].matrices)
      entries_.emplace(rounding->digest, Entry{layer, rounding.get()});
  }
}

std::optional<size_t> QuantizedProducts::layer_of(const WeightMatrix& weights) const {
  const auto found = entries_.find(weights.digest());
  return found == entries_.end() ? std::nullopt : std::optional(found->second.layer);
}

/// With a fixed range, it is in steps.
Value QuantizedProducts::coded_input(const WeightedProduct& product, size_t layer) {
  const InputCoding& coding = layers_[layer].input;
  Value input = product.input;
  if (!coding.gains.empty() || coding.range) {
    if (!gains_.contains(layer)) {
      std::vector<float> gains = coding.gains.empty() ? std::vector{1.0F} : coding.gains;
      for (float& gain : gains) gain /= coding.range ? coding.range->step : 1;
      gains_.emplace(layer, along_channels(product, gains));
    }
    input = input * gains_.at(layer);
  }
  if (coding.rotation == 1) return input;
  if (!rotations_.contains(coding.rotation))
    rotations_.emplace(coding.rotation, input.builder().constant(hadamard_matrix(coding.rotation)));
  return times_blocks(input, rotations_.at(coding.rotation));
}

Value QuantizedProducts::quantized(const WeightedProduct& product) {
  const auto [layer, rounding] = entries_.at(product.weights.digest());
  const LayerChoice& choice = layers_[layer];
  require_fit(product.weights, choice, *rounding);
  const auto build = rounds_activations(choice.precision) ? integer_product : weight_only_product;
  return build(product, coded_input(product, layer), choice, *rounding);
}

void QuantizedProducts::share_with_lookups(Graph& graph) const {
  replace_weights(graph, [&](Builder& builder, Value table, const WeightUse& use) -> std::optional<Value> {
    const auto axis = use.column_axis();
    if (!use.by_lookup || !axis || table.rank() != 2) return std::nullopt;
    const WeightMatrix matrix(*table.constant(), *axis);
    if (!layer_of(matrix)) return std::nullopt;
    const auto [layer, rounding] = entries_.at(matrix.digest());
    const LayerChoice& choice = layers_[layer];
    if (rounds_activations(choice.precision) || !choice.input.gains.empty()) return std::nullopt;
    return cast(table.dtype(), matrix.view().restore(narrow_weights(builder, matrix, choice, *rounding)));
  });
}

void apply_choices(Graph& graph, std::span<const LayerChoice> layers) {
  QuantizedProducts products(layers);
  rewrite_products(graph, [&](const WeightedProduct& product) {
    return products.layer_of(product.weights) ? std::optional(products.quantized(product)) : std::nullopt;
  });
  products.share_with_lookups(graph);
}

}  // namespace ingot
