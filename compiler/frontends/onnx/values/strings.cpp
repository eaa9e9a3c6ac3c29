#include "compiler/frontends/onnx/values/strings.hpp"

#include <algorithm>

#include "compiler/support/error.hpp"

namespace ingot {

Tensor Strings::numbered(const Tensor& tensor) {
  if (tensor.dtype() != DType::string) return tensor;
  Tensor numbers(DType::int64, tensor.shape());
  std::ranges::transform(tensor.elements<std::string>(), numbers.elements<int64_t>().begin(),
                         [&](const std::string& string) { return table_.add(string); });
  return numbers;
}

Datum Strings::constant(Builder& graph, const Tensor& tensor) {
  return Datum::of(graph.constant(numbered(tensor)), is_coded(tensor.dtype()) ? tensor.dtype() : Coding());
}

Tensor Strings::table() const {
  const auto bytes = std::make_shared<std::vector<std::byte>>(table_.serialize());
  return {DType::uint8, {std::ssize(*bytes)}, {bytes, bytes->data()}};
}

bool gives_strings(const Operator& entry, const OnnxNode& node, const Data& inputs) {
  if (std::ranges::none_of(inputs, &Datum::holds_strings)) return false;
  const std::optional<StringUse> use = entry.strings();
  const bool combines_them = entry.name().starts_with("Scatter") && node.attr("reduction", "none") != "none";
  if (!use || combines_them) {
    throw Error("it is not supported on strings",
                "Ingot moves, compares and looks up strings; do the rest before the model");
  }
  for (size_t position = 0; position < inputs.size(); ++position) {
    const bool takes_strings = use->takes_any_number || std::ranges::count(use->inputs, position) > 0;
    if (node.has_input(position) && inputs[position].holds_strings() != takes_strings) {
      refuse("input {} {} hold strings", position, takes_strings ? "must also" : "cannot");
    }
  }
  return use->gives_them;
}

}  // namespace ingot
