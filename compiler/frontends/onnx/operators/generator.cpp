#include <algorithm>

#include "compiler/frontends/onnx/graph/general_node.hpp"
#include "compiler/frontends/onnx/operators/operands.hpp"
#include "compiler/frontends/onnx/values/strings.hpp"
#include "compiler/ops/core/indexing.hpp"

namespace ingot {
namespace {

Tensor constant_value(const GeneralNode& node) {
  if (const auto x = node.find_attr<float>("value_float")) {
    return vector_of<float>(DType::float32, {*x}).reshaped({});
  }
  if (const auto x = node.find_attr<int64_t>("value_int")) {
    return vector_of<int64_t>(DType::int64, {*x}).reshaped({});
  }
  if (const auto x = node.find_attr<std::vector<float>>("value_floats")) return vector_of(DType::float32, *x);
  if (const auto x = node.find_attr<Ints>("value_ints")) return vector_of(DType::int64, *x);
  if (const auto x = node.find_attr<std::string>("value_string")) {
    return vector_of<std::string>(DType::string, {*x}).reshaped({});
  }
  if (const auto x = node.find_attr<std::vector<std::string>>("value_strings")) {
    return vector_of(DType::string, *x);
  }
  return node.any_tensor(node.has_attr("sparse_value") ? "sparse_value" : "value");
}

Data constant(GeneralNode& node) { return {node.strings().constant(node.graph(), constant_value(node))}; }

Data constant_of_shape(GeneralNode& node) {
  node.decode_inputs();
  const Tensor given = node.has_attr("value") ? node.any_tensor("value") : Tensor(DType::float32, {1});
  if (given.dtype() == DType::string) refuse("the value cannot hold strings");
  if (given.size() != 1) refuse("the value has {} elements where one is needed", given.size());
  const Tensor value = node.strings().numbered(given);
  const Value filled = compute(node.graph(), sizes_in(integer_input(node, 0)),
                               [&](const Exprs&) { return Expr(value.dtype(), read_scalar(value, 0)); });
  return {Datum::of(filled, is_coded(given.dtype()) ? given.dtype() : Coding())};
}

Value range(OnnxNode& node) {
  node.ignore<DType>("stash_type");  // halves are computed in float32
  const Values scalars{scalar_input(node, 0), scalar_input(node, 1), scalar_input(node, 2)};
  return range(scalars[0], scalars[1], scalars[2]);
}

Value eye_like(OnnxNode& node) {
  const Value x = expect_rank(node.input(0), 2, "the input");
  const int64_t diagonal = std::clamp(node.attr("k", 0), -largest_size, largest_size);
  return compute(node.graph(), x.shape(), [&](const Exprs& i) {
    return cast(node.attr("dtype", x.dtype()), eq(i[1] - i[0], diagonal));
  });
}

constexpr auto operators = std::to_array<Operator>({
    {"Constant", constant},
    {"ConstantOfShape", constant_of_shape},
    {"EyeLike", eye_like, Halves::keep},
    {"Range", range},
});

}  // namespace

OperatorFamily generator_operators() { return {"Constants and ranges", operators}; }

}  // namespace ingot
