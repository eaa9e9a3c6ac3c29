#include "cli/tensors/dlpack.hpp"

#include <ingot/ingot.hpp>

#include "compiler/support/error.hpp"
#include "runtime/src/element_type.hpp"

namespace ingot::cli {

DType dtype_of(DLDataType type) {
  const std::optional<DType> dtype = dtype_named(runtime::element_type_name(type));
  if (!dtype) bug("the runtime has an element type that the compiler lacks");
  return *dtype;
}

DLTensor as_dlpack(const Tensor& tensor) {
  const std::optional<DLDataType> type = runtime::parse_element_type(name_of(tensor.dtype()));
  if (!type) bug("the compiler has an element type that the runtime lacks");
  return tensor_view(tensor.bytes().data(), *type, tensor.shape());
}

Tensor as_tensor(const DLTensor& tensor) {
  const std::span<const int64_t> shape = tensor_shape(tensor);
  std::byte* data = static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
  return {dtype_of(tensor.dtype), {shape.begin(), shape.end()}, {data, [](std::byte*) {}}};
}

}  // namespace ingot::cli
