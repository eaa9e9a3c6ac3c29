// Holds a caller's DLTensor against a port of the model. Every refusal says what was expected and given.
#pragma once

#include <ingot/ingot.h>

#include <algorithm>
#include <cstddef>
#include <span>
#include <string>

#include "runtime/plan/plan.hpp"

namespace ingot::runtime {

std::string device_name(DLDevice device);

/// Memory that a GPU driver has pinned is still the host's.
inline bool is_host_memory(DLDevice device) {
  return device.device_type == kDLCPU || device.device_type == kDLCUDAHost ||
         device.device_type == kDLROCMHost;
}

/// Managed memory suits every CUDA device, and a cl_mem every device of its context.
bool names_gpu(DLDevice label, DLDevice gpu);

/// The sizes that the caller sees, once the registers hold the port's shape.
inline std::span<const Size> visible_shape(const Port& port, std::span<const int64_t> registers) {
  const std::span shape(port.shape);
  return port.rank ? shape.last(std::min(static_cast<size_t>(registers[*port.rank]), shape.size())) : shape;
}

/// A dense host tensor with no data yet.
inline DLTensor describe(const Port& port, std::vector<int64_t>& shape) {
  return {nullptr, {kDLCPU, 0}, static_cast<int>(shape.size()), port.dtype, shape.data(), nullptr, 0};
}

/// The size of a dense tensor for `port`. Refuses negative dimensions and overflow.
size_t dense_bytes(const char* role, const Port& port, std::span<const int64_t> shape);

class TensorCheck {
 public:
  /// Checks the element type and the rank. `role` is "input" or "output".
  TensorCheck(const char* role, const Plan& plan, const Port& port, const DLTensor& tensor);

  [[nodiscard]] const DLTensor& tensor() const { return tensor_; }
  [[nodiscard]] std::span<const int64_t> shape() const {
    return {tensor_.shape, static_cast<size_t>(tensor_.ndim)};
  }

  /// Whether each dimension equals its register.
  [[nodiscard]] bool has_shape(std::span<const int64_t> registers) const;
  void require_shape(std::span<const int64_t> registers) const;

  /// Checks the device, the strides and the pointer, and returns the tensor's bytes.
  [[nodiscard]] std::span<std::byte> memory() const;

  /// Checks the strides and that there is data, wherever that is, and returns the tensor's size.
  [[nodiscard]] size_t byte_count() const;

  /// Checks that the tensor is labelled as memory of `gpu`.
  void require_gpu(DLDevice gpu) const;

  [[noreturn]] void refuse(const std::string& expected, const std::string& given) const;

 private:
  /// With no registers, only names the free dimensions.
  [[noreturn]] void refuse_shape(std::span<const int64_t> registers) const;
  void require_dense() const;

  const char* role_;
  const Plan& plan_;
  const Port& port_;
  const DLTensor& tensor_;
};

}  // namespace ingot::runtime
