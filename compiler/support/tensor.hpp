// A dense, row-major array in the compiler's own memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "compiler/support/dtype.hpp"

namespace ingot {

/// The product of `shape`. Refuses a negative size, or a tensor too large to address.
int64_t checked_element_count(std::span<const int64_t> shape);

/// Copies share their elements, so write only to a tensor that you just made.
class Tensor {
 public:
  Tensor() = default;
  /// Filled with zeros.
  Tensor(DType dtype, std::vector<int64_t> shape);
  /// Over naturally aligned memory that `data` keeps alive.
  Tensor(DType dtype, std::vector<int64_t> shape, std::shared_ptr<std::byte> data);

  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] const std::vector<int64_t>& shape() const { return shape_; }
  [[nodiscard]] int64_t size() const { return size_; }
  [[nodiscard]] std::span<std::byte> bytes() const { return {data_.get(), byte_count()}; }

  template <class T>
  [[nodiscard]] std::span<T> elements() const {
    return {reinterpret_cast<T*>(data_.get()), byte_count() / sizeof(T)};
  }

  /// One element, converted as a C cast would. A uint64 keeps its bits in `integer_at`.
  [[nodiscard]] double real_at(int64_t position) const;
  [[nodiscard]] int64_t integer_at(int64_t position) const;
  void set_real(int64_t position, double value);
  void set_integer(int64_t position, int64_t value);

  [[nodiscard]] Tensor reshaped(std::vector<int64_t> shape) const;

 private:
  [[nodiscard]] size_t byte_count() const { return size_ * size_of(dtype_); }

  DType dtype_ = DType::float32;
  std::vector<int64_t> shape_{0};
  int64_t size_ = 0;
  std::shared_ptr<std::byte> data_;
};

/// Calls `visit` with a value of the C++ type that stores `dtype`: uint16_t for the 16-bit floats.
template <class Visit>
decltype(auto) with_storage_type(DType dtype, Visit visit) {
  switch (dtype) {
    case DType::boolean:
    case DType::uint8: return visit(uint8_t{});
    case DType::int8: return visit(int8_t{});
    case DType::int16: return visit(int16_t{});
    case DType::int32: return visit(int32_t{});
    case DType::float16:
    case DType::bfloat16:
    case DType::uint16: return visit(uint16_t{});
    case DType::uint32: return visit(uint32_t{});
    case DType::uint64: return visit(uint64_t{});
    case DType::float32: return visit(float{});
    case DType::float64: return visit(double{});
    default: return visit(int64_t{});
  }
}

}  // namespace ingot
