#include "cli/tensors/dlpack.hpp"

#include <ingot/element_type.hpp>
#include <ingot/ingot.hpp>

#include "compiler/support/error.hpp"

namespace ingot::cli {

DType dtype_of(DLDataType type) {
  const std::optional<DType> dtype = dtype_named(runtime::element_type_name(type));
  if (!dtype) bug("the runtime has an element type that the compiler lacks");
  return *dtype;
}

PackedStrings::PackedStrings(const Tensor& tensor) : shape_(tensor.shape()) {
  for (const std::string& string : tensor.elements<std::string>()) {
    offsets_.push_back(std::ssize(text_.append(string)));
  }
  strings_ = {offsets_.data(), text_.data()};
}

DLTensor PackedStrings::view() const { return tensor_view(&strings_, shape_); }

DLTensor as_dlpack(const Tensor& tensor) {
  const std::optional<DLDataType> type = runtime::parse_element_type(name_of(tensor.dtype()));
  if (!type) bug("the compiler has an element type that the runtime lacks");
  return tensor_view(tensor.bytes().data(), *type, tensor.shape());
}

Tensor as_tensor(const DLTensor& tensor) {
  const std::span<const int64_t> shape = tensor_shape(tensor);
  if (runtime::is_string(tensor.dtype)) {
    Tensor strings(DType::string, {shape.begin(), shape.end()});
    for (size_t position = 0; std::string & string : strings.elements<std::string>()) {
      string = tensor_string(tensor, position++);
    }
    return strings;
  }
  std::byte* data = static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
  return {dtype_of(tensor.dtype), {shape.begin(), shape.end()}, {data, [](std::byte*) {}}};
}

}  // namespace ingot::cli
