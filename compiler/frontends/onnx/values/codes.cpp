#include "compiler/frontends/onnx/values/codes.hpp"

#include <algorithm>
#include <string>

#include "compiler/ops/core/elementwise.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

std::string plural_of(DType coding) {
  return coding == DType::string ? "strings" : fmt::format("{} elements", name_of(coding));
}

[[noreturn]] void refuse_coding(DType coding) {
  throw Error("it is not supported on " + plural_of(coding),
              coding == DType::string
                  ? "turn them into numbers first, with Cast or LabelEncoder"
                  : "this type only stores numbers; convert them with Cast or DequantizeLinear");
}

/// Whether the node would take codes for numbers, though its operator usually only moves or compares them.
bool needs_numbers(const Operator& entry, const OnnxNode& node, DType coding) {
  if (entry.name().starts_with("Scatter")) return node.attr("reduction", "none") != "none";
  if (entry.name() == "Pad") return node.attr("value", 0.0F) != 0;
  return entry.name() == "Equal" && coding != DType::string;  // equal numbers may have different codes
}

}  // namespace

Coding coding_of_results(const Operator& entry, const OnnxNode& node, const Data& inputs) {
  const auto coded =
      std::ranges::find_if(inputs, [](const Datum& input) { return input.coding.has_value(); });
  if (coded == inputs.end()) return {};
  const DType coding = *coded->coding;
  const std::optional<CodeUse> use = entry.codes();
  if (!use || needs_numbers(entry, node, coding)) refuse_coding(coding);
  for (size_t position = 0; position < inputs.size(); ++position) {
    if (!node.has_input(position)) continue;
    const Coding given = inputs[position].coding;
    const bool holds_elements = use->takes_any_number || std::ranges::count(use->inputs, position) > 0;
    if (holds_elements && given != coding) refuse("input {} must also hold {}", position, plural_of(coding));
    if (!holds_elements && given) refuse("input {} cannot hold {}", position, plural_of(*given));
  }
  return use->gives_them ? coding : Coding();
}

Value values_of(const Datum& tensor) {
  if (tensor.holds_strings()) refuse_coding(DType::string);
  return tensor.coding ? decoded(*tensor.coding, tensor.tensor()) : tensor.tensor();
}

Datum as_type(DType type, Value numbers, Narrowing how) {
  if (type == DType::string) refuse("the element type string is not supported here");
  return is_narrow(type) ? Datum::of(encoded(type, numbers, how), type) : Datum::of(cast(type, numbers));
}

}  // namespace ingot
