#include "runtime/plan/tensor_check.hpp"

#include <cstdint>
#include <vector>

#include "runtime/os/failure.hpp"

namespace ingot::runtime {
namespace {

std::string bracketed(const auto& items) { return concat("[", join(items, ", "), "]"); }

std::vector<int64_t> dense_strides(std::span<const int64_t> shape) {
  std::vector<int64_t> strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

}  // namespace

std::string device_name(DLDevice device) {
  switch (device.device_type) {
    case kDLCPU: return "cpu";
    case kDLCUDA: return concat("cuda:", device.device_id);
    case kDLOpenCL: return concat("cl:", device.device_id);
    default: return concat("DLPack device type ", static_cast<int>(device.device_type));
  }
}

bool names_gpu(DLDevice label, DLDevice gpu) {
  if (gpu.device_type == kDLOpenCL) return label.device_type == kDLOpenCL;
  return label.device_type == kDLCUDAManaged ||
         (label.device_type == kDLCUDA && label.device_id == gpu.device_id);
}

size_t dense_bytes(const char* role, const Port& port, std::span<const int64_t> shape) {
  auto bytes = static_cast<int64_t>(element_bytes(port.dtype));
  for (const int64_t size : shape) {
    if (size < 0 || __builtin_mul_overflow(bytes, size, &bytes)) {
      fail(INGOT_INVALID_ARGUMENT, role, " \"", port.name, "\": the shape ", bracketed(shape),
           size < 0 ? " has a negative dimension" : " is too large");
    }
  }
  return static_cast<size_t>(bytes);
}

TensorCheck::TensorCheck(const char* role, const Plan& plan, const Port& port, const DLTensor& tensor)
    : role_(role), plan_(plan), port_(port), tensor_(tensor) {
  if (!same_type(tensor.dtype, port.dtype)) {
    refuse("type " + element_type_name(port.dtype), element_type_name(tensor.dtype));
  }
  if (tensor.ndim < 0) refuse(concat("rank ", port.shape.size()), concat(tensor.ndim));
  if (tensor.ndim > 0 && tensor.shape == nullptr) refuse("a shape", "a null pointer");
  if (!port.rank && shape().size() != port.shape.size()) refuse_shape({});
}

bool TensorCheck::has_shape(std::span<const int64_t> registers) const {
  const auto value = [&](Size size) { return registers[size]; };
  return std::ranges::equal(shape(), visible_shape(port_, registers), {}, {}, value);
}

void TensorCheck::require_shape(std::span<const int64_t> registers) const {
  if (!has_shape(registers)) refuse_shape(registers);
}

std::span<std::byte> TensorCheck::memory() const {
  if (!is_host_memory(tensor_.device)) refuse("device cpu", device_name(tensor_.device));
  const size_t bytes = byte_count();
  if (bytes == 0) return {};

  std::byte* start = static_cast<std::byte*>(tensor_.data) + tensor_.byte_offset;
  const size_t alignment = element_bytes(port_.dtype);
  if (const size_t excess = reinterpret_cast<uintptr_t>(start) & (alignment - 1); excess != 0) {
    refuse(concat("data aligned to ", alignment, " bytes"), concat("an address ", excess, " past that"));
  }
  return {start, bytes};
}

size_t TensorCheck::byte_count() const {
  const size_t bytes = dense_bytes(role_, port_, shape());
  if (bytes == 0) return 0;
  if (tensor_.data == nullptr) refuse("data", "a null pointer");
  if (tensor_.strides != nullptr) require_dense();
  return bytes;
}

void TensorCheck::require_gpu(DLDevice gpu) const {
  if (!names_gpu(tensor_.device, gpu))
    refuse("device cpu or " + device_name(gpu), device_name(tensor_.device));
}

void TensorCheck::require_dense() const {
  const std::span<const int64_t> strides(tensor_.strides, shape().size());
  int64_t dense = 1;
  for (size_t axis = strides.size(); axis-- > 0; dense *= shape()[axis]) {
    // Nothing steps along an axis of size 1, and frameworks give it all sorts of strides.
    if (shape()[axis] != 1 && strides[axis] != dense) {
      refuse("dense row-major strides " + bracketed(dense_strides(shape())), bracketed(strides));
    }
  }
}

void TensorCheck::refuse_shape(std::span<const int64_t> registers) const {
  std::vector<std::string> dimensions;
  const size_t rank = registers.empty() ? port_.shape.size() : visible_shape(port_, registers).size();
  for (size_t axis = port_.shape.size() - rank; axis < port_.shape.size(); ++axis) {
    const Size size = port_.shape[axis];
    if (plan_.is_constant(size)) {
      dimensions.push_back(concat(plan_.initial_registers[size]));
    } else if (registers.empty() || (!port_.rank && registers[size] == shape()[axis])) {
      dimensions.push_back(plan_.dim_name(port_, axis));
    } else {
      dimensions.push_back(concat(plan_.dim_name(port_, axis), "=", registers[size]));
    }
  }
  refuse("shape " + bracketed(dimensions), bracketed(shape()));
}

void TensorCheck::refuse(const std::string& expected, const std::string& given) const {
  fail(INGOT_INVALID_ARGUMENT, role_, " \"", port_.name, "\": expected ", expected, ", given ", given);
}

}  // namespace ingot::runtime
