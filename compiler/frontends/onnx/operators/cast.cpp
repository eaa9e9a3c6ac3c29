// Conversions between element types.
#include "compiler/frontends/onnx/graph/general_node.hpp"
#include "compiler/frontends/onnx/operators/operands.hpp"
#include "compiler/ops/core/strings.hpp"

namespace ingot {
namespace {

/// The first input as `to`.
Datum converted(const GeneralNode& node, DType to) {
  // These concern only 8-bit floats.
  node.ignore<int64_t>("saturate");
  choice_index(node, "round_mode", {"up", "down", "nearest"});
  Datum x = node.tensor_datum(0);
  if (to == DType::string) return x.holds_strings() ? x : Datum::of(spell_numbers(x.numbers()), to);
  if (x.holds_strings()) x = Datum::of(parse_numbers(x.tensor(), to));
  if (is_coded(to)) refuse("the element type {} is not supported here", name_of(to));
  return Datum::of(cast(to, x.numbers()));
}

DType target_type(const GeneralNode& node) { return node.element_type("to"); }

Data cast_to(GeneralNode& node) { return {converted(node, target_type(node))}; }

Data cast_like(GeneralNode& node) { return {converted(node, node.tensor_datum(1).element_type())}; }

Value bit_cast(OnnxNode& node) {
  const Value x = node.input(0);
  const auto to = node.attr<DType>("to");
  if (size_of(to) != size_of(x.dtype())) refuse("{} and {} differ in width", name_of(x.dtype()), name_of(to));
  if (to == DType::boolean || x.dtype() == DType::boolean) return cast(to, x);
  return map(x, [&](Expr value) { return bitcast(to, value); });
}

constexpr auto operators = std::to_array<Operator>({
    {"BitCast", bit_cast, Halves::keep},
    {"Cast", cast_to},
    {"CastLike", cast_like},
});

}  // namespace

OperatorFamily cast_operators() { return {"Conversions", operators}; }

}  // namespace ingot
