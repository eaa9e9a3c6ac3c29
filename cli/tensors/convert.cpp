#include "cli/tensors/convert.hpp"

#include <cmath>

#include "compiler/support/error.hpp"
#include "compiler/support/narrow_types.hpp"
#include "compiler/support/text.hpp"

namespace ingot::cli {
namespace {

/// False if the value does not survive.
bool copy_real(const Tensor& from, Tensor& to, int64_t position) {
  const double value = from.real_at(position);
  to.set_real(position, value);
  return std::isfinite(to.real_at(position)) == std::isfinite(value);
}

bool copy_integer(const Tensor& from, Tensor& to, int64_t position) {
  const int64_t value = from.integer_at(position);
  to.set_integer(position, value);
  // A negative number and a huge uint64 can have the same bits.
  const bool keeps_sign = value >= 0 || is_signed(numpy_type_for(from.dtype())) == is_signed(to.dtype());
  return keeps_sign && to.integer_at(position) == value;
}

bool copy_exactly(const Tensor& from, Tensor& to, int64_t position) {
  const double value = from.real_at(position);
  to.set_real(position, value);
  return std::isnan(value) ? std::isnan(to.real_at(position)) : to.real_at(position) == value;
}

/// Above a narrow type's bits lie zeros, or copies of an integer's sign.
bool copy_code(const Tensor& from, Tensor& to, int64_t position) {
  const uint8_t byte = from.elements<uint8_t>()[position];
  const uint8_t code = to.elements<uint8_t>()[position] = byte & ((1U << bits_of(to.dtype())) - 1);
  return code == byte ||
         (is_narrow_integer(to.dtype()) && to.integer_at(position) == static_cast<int8_t>(byte));
}

auto copy_between(DType from, DType to) {
  if (is_narrow(to)) return holds_bits_of(from, to) ? copy_code : copy_exactly;
  return is_float(to) ? copy_real : copy_integer;
}

void require_convertible(DType from, DType to) {
  if (from == to || holds_bits_of(from, to)) return;
  const std::string mismatch = fmt::format("expected type {}, given {}", name_of(to), name_of(from));
  if (from == DType::string || to == DType::string) throw Error(mismatch);
  if (is_narrow(to) || is_real(from) == is_real(to)) return;
  throw Error(mismatch, fmt::format("if the values are right, save the array with .astype(\"{}\")",
                                    name_of(numpy_type_for(to))));
}

}  // namespace

bool holds_bits_of(DType from, DType to) {
  return (from == DType::uint16 && to == DType::bfloat16) || (from == DType::uint8 && is_narrow(to));
}

void require_convertible(const StoredTensor& tensor, DType to) {
  if (tensor.is_void && !is_narrow(to)) {
    throw Error(
        fmt::format("expected type {}, given one-byte void, as NumPy saves the narrow types", name_of(to)),
        "convert the array with .astype() before saving it");
  }
  require_convertible(tensor.dtype, to);
}

DType numpy_type_for(DType dtype) {
  if (is_narrow_integer(dtype)) return lowest_integer(dtype) < 0 ? DType::int8 : DType::uint8;
  return dtype == DType::bfloat16 || is_narrow_float(dtype) ? DType::float32 : dtype;
}

Tensor convert(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  require_convertible(tensor.dtype(), dtype);
  if (holds_bits_of(tensor.dtype(), dtype) && bits_of(dtype) >= 8) return reinterpreted(dtype, tensor);
  Tensor result(dtype, tensor.shape());
  const auto copy = copy_between(tensor.dtype(), dtype);
  for (int64_t position = 0; position < tensor.size(); ++position) {
    if (!copy(tensor, result, position)) {
      refuse("expected type {}, given {} with the value {}, which does not fit", name_of(dtype),
             name_of(tensor.dtype()), element_text(tensor, position));
    }
  }
  return result;
}

std::string element_text(const Tensor& tensor, int64_t position) {
  const DType dtype = tensor.dtype();
  if (dtype == DType::string) return in_quotes(tensor.elements<std::string>()[position]);
  if (dtype == DType::float64) return fmt::format("{}", tensor.real_at(position));
  if (is_real(dtype)) return fmt::format("{}", static_cast<float>(tensor.real_at(position)));
  const int64_t value = tensor.integer_at(position);
  if (dtype == DType::boolean) return value != 0 ? "true" : "false";
  return dtype == DType::uint64 ? std::to_string(static_cast<uint64_t>(value)) : std::to_string(value);
}

}  // namespace ingot::cli
