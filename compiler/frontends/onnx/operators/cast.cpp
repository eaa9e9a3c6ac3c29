// Conversions between element types.
#include "compiler/frontends/onnx/graph/general_node.hpp"
#include "compiler/frontends/onnx/operators/operands.hpp"
#include "compiler/frontends/onnx/values/codes.hpp"
#include "compiler/ops/core/strings.hpp"
#include "compiler/ops/quantized/quantized.hpp"

namespace ingot {
namespace {

/// The first input as `to`.
Datum converted(const GeneralNode& node, DType to) {
  const Narrowing how{node.flag("saturate", true),
                      choice_attr<Narrowing::Direction>(node, "round_mode", {"up", "down", "nearest"})};
  const Datum x = node.tensor_datum(0);
  if (x.holds_strings()) return to == DType::string ? x : as_type(to, parse_numbers(x.tensor(), to), how);
  const Value numbers = values_of(x);
  if (to == DType::string) return Datum::of(spell_numbers(numbers), to);
  if (x.coding && numbers.constant() != nullptr && is_float(to)) {
    // These may be weights, and the passes keep those narrow that are dequantized.
    Builder& graph = node.graph();
    return Datum::of(
        dequantize(numbers, scalar(graph, DType::float32, 1), scalar(graph, numbers.dtype(), 0), {}, to));
  }
  return as_type(to, numbers, how);
}

DType target_type(const GeneralNode& node) { return node.element_type("to"); }

Data cast_to(GeneralNode& node) { return {converted(node, target_type(node))}; }

Data cast_like(GeneralNode& node) { return {converted(node, node.tensor_datum(1).element_type())}; }

Data bit_cast(GeneralNode& node) {
  const Datum x = node.tensor_datum(0);
  const DType from = x.element_type();
  const DType to = node.element_type("to");
  if (from == DType::string || to == DType::string) refuse("it is not supported on strings");
  if (bits_of(from) != bits_of(to)) refuse("{} and {} differ in width", name_of(from), name_of(to));
  const auto convert = [&](Expr bits) {
    return from == DType::boolean || to == DType::boolean ? cast(code_type(to), bits)
                                                          : bitcast(code_type(to), bits);
  };
  return {Datum::of(map(x.tensor(), convert), is_coded(to) ? to : Coding())};
}

constexpr auto operators = std::to_array<Operator>({
    {"BitCast", bit_cast},
    {"Cast", cast_to},
    {"CastLike", cast_like},
});

}  // namespace

OperatorFamily cast_operators() { return {"Conversions", operators}; }

}  // namespace ingot
