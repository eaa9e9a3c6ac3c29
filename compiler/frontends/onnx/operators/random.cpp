#include <bit>

#include "compiler/frontends/onnx/operators/operands.hpp"
#include "compiler/ops/core/random.hpp"

namespace ingot {
namespace {

std::optional<int64_t> seed_of(const OnnxNode& node) {
  const auto seed = node.find_attr<float>("seed");
  return seed ? std::optional<int64_t>(std::bit_cast<uint32_t>(*seed)) : std::nullopt;
}

/// The type that numbers of `dtype` are drawn and compared in.
DType working_type(DType dtype) {
  if (!is_float(dtype)) refuse("{} is given where a float type is needed", name_of(dtype));
  return is_half(dtype) ? DType::float32 : dtype;
}

TensorType type_from_attributes(const OnnxNode& node) {
  return {node.attr("dtype", DType::float32), shape_of(node.attr<Ints>("shape"))};
}

TensorType type_like_input(const OnnxNode& node) {
  return {node.attr("dtype", node.input(0).dtype()), node.input(0).shape()};
}

template <TensorType (*TypeOf)(const OnnxNode&)>
Value normal(OnnxNode& node) {
  const TensorType type = TypeOf(node);
  const Value unit = random_normal(node.graph(), {working_type(type.dtype), type.shape}, seed_of(node));
  return cast(type.dtype, unit * node.attr("scale", 1.0F) + node.attr("mean", 0.0F));
}

template <TensorType (*TypeOf)(const OnnxNode&)>
Value uniform(OnnxNode& node) {
  const TensorType type = TypeOf(node);
  const double low = node.attr("low", 0.0F);
  const Value unit = random_uniform(node.graph(), {working_type(type.dtype), type.shape}, seed_of(node));
  return cast(type.dtype, unit * (node.attr("high", 1.0F) - low) + low);
}

Value bernoulli(OnnxNode& node) {
  const Value chance = cast(working_type(node.input(0).dtype()), node.input(0));
  return cast(type_like_input(node).dtype,
              random_uniform(node.graph(), chance.type(), seed_of(node)) < chance);
}

Value multinomial(OnnxNode& node) {
  const Value logits = cast(working_type(node.input(0).dtype()), node.input(0));
  const DType dtype = node.attr("dtype", DType::int32);
  if (logits.rank() != 2) refuse("the input has rank {} where 2 is needed", logits.rank());
  if (dtype != DType::int32 && dtype != DType::int64) refuse("the samples cannot be {}", name_of(dtype));
  return random_classes(logits, node.attr("sample_size", 1), dtype, seed_of(node));
}

constexpr auto operators = std::to_array<Operator>({
    {"Bernoulli", bernoulli, Halves::keep},
    {"Multinomial", multinomial},
    {"RandomNormal", normal<type_from_attributes>},
    {"RandomNormalLike", normal<type_like_input>, Halves::keep},
    {"RandomUniform", uniform<type_from_attributes>},
    {"RandomUniformLike", uniform<type_like_input>, Halves::keep},
});

}  // namespace

OperatorFamily random_operators() { return {"Random numbers", operators}; }

}  // namespace ingot
