#include "compiler/frontends/onnx/values/strings.hpp"

#include <algorithm>

#include "compiler/support/narrow_types.hpp"

namespace ingot {

Tensor Strings::numbered(const Tensor& tensor) {
  if (is_narrow(tensor.dtype())) return reinterpreted(DType::uint8, tensor);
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

}  // namespace ingot
