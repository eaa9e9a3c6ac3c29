#include "compiler/support/tensor.hpp"

#include <algorithm>
#include <cstdlib>

#include "compiler/support/error.hpp"
#include "compiler/support/narrow_types.hpp"
#include "compiler/support/text.hpp"

namespace ingot {

int64_t checked_element_count(std::span<const int64_t> shape) {
  constexpr int64_t most_elements = int64_t{1} << 56;  // leaves room to count bytes and to add sizes up
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (size < 0) refuse("the shape {} has a negative size", list_text(shape));
    if (__builtin_mul_overflow(count, std::max<int64_t>(size, 1), &count) || count > most_elements) {
      refuse("the shape {} overflows: no machine can hold that many elements", list_text(shape));
    }
  }
  return std::ranges::count(shape, 0) > 0 ? 0 : count;
}

Tensor::Tensor(DType dtype, std::vector<int64_t> shape) : Tensor(dtype, std::move(shape), nullptr) {
  if (dtype == DType::string) {
    const auto strings = std::make_shared<std::vector<std::string>>(size_);
    data_ = {strings, reinterpret_cast<std::byte*>(strings->data())};
    return;
  }
  data_.reset(static_cast<std::byte*>(std::calloc(std::max<size_t>(byte_count(), 1), 1)), std::free);
  if (!data_) refuse("not enough memory for a {} tensor of shape {}", name_of(dtype), list_text(shape_));
}

Tensor::Tensor(DType dtype, std::vector<int64_t> shape, std::shared_ptr<std::byte> data)
    : dtype_(dtype), shape_(std::move(shape)), size_(checked_element_count(shape_)), data_(std::move(data)) {}

double Tensor::real_at(int64_t position) const {
  if (is_narrow(dtype_)) return narrow_value(dtype_, elements<uint8_t>()[position]);
  if (dtype_ == DType::float16) return from_float16(elements<uint16_t>()[position]);
  if (dtype_ == DType::bfloat16) return from_bfloat16(elements<uint16_t>()[position]);
  return with_storage_type(dtype_, [&]<class T>(T) { return static_cast<double>(elements<T>()[position]); });
}

int64_t Tensor::integer_at(int64_t position) const {
  if (is_half(dtype_) || is_narrow(dtype_)) return static_cast<int64_t>(real_at(position));
  return with_storage_type(dtype_, [&]<class T>(T) { return static_cast<int64_t>(elements<T>()[position]); });
}

void Tensor::set_real(int64_t position, double value) {
  if (is_half(dtype_)) {
    const auto narrow = dtype_ == DType::float16 ? to_float16 : to_bfloat16;
    elements<uint16_t>()[position] = narrow(static_cast<float>(value));
  } else if (is_narrow(dtype_)) {
    elements<uint8_t>()[position] = narrow_code(dtype_, value);
  } else {
    if (dtype_ == DType::boolean) value = value != 0 ? 1 : 0;
    with_storage_type(dtype_, [&]<class T>(T) { elements<T>()[position] = static_cast<T>(value); });
  }
}

void Tensor::set_integer(int64_t position, int64_t value) {
  if (is_integer(dtype_)) {
    with_storage_type(dtype_, [&]<class T>(T) { elements<T>()[position] = static_cast<T>(value); });
  } else {
    set_real(position, static_cast<double>(value));
  }
}

Tensor Tensor::reshaped(std::vector<int64_t> shape) const {
  Tensor result(dtype_, std::move(shape), data_);
  invariant(result.size() == size_, "a reshape must keep the element count");
  return result;
}

}  // namespace ingot
