#include "cli/tensors/convert.hpp"

#include <algorithm>
#include <cmath>

#include "compiler/support/error.hpp"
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
  const bool keeps_sign = value >= 0 || is_signed(from.dtype()) == is_signed(to.dtype());
  return keeps_sign && to.integer_at(position) == value;
}

bool holds_bits_of(DType from, DType to) { return from == DType::uint16 && to == DType::bfloat16; }

}  // namespace

void require_convertible(DType from, DType to) {
  if (from == to || holds_bits_of(from, to)) return;
  const std::string mismatch = fmt::format("expected type {}, given {}", name_of(to), name_of(from));
  if (from == DType::string || to == DType::string) throw Error(mismatch);
  if (is_float(from) == is_float(to)) return;
  const std::string_view numpy_type = name_of(to == DType::bfloat16 ? DType::float32 : to);
  throw Error(mismatch,
              fmt::format("if the values are right, save the array with .astype(\"{}\")", numpy_type));
}

Tensor convert(const Tensor& tensor, DType dtype) {
  if (tensor.dtype() == dtype) return tensor;
  require_convertible(tensor.dtype(), dtype);
  Tensor result(dtype, tensor.shape());
  if (holds_bits_of(tensor.dtype(), dtype)) {
    std::ranges::copy(tensor.bytes(), result.bytes().begin());
    return result;
  }
  const auto copy = is_float(dtype) ? copy_real : copy_integer;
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
  if (is_float(dtype)) return fmt::format("{}", static_cast<float>(tensor.real_at(position)));
  const int64_t value = tensor.integer_at(position);
  if (dtype == DType::boolean) return value != 0 ? "true" : "false";
  return dtype == DType::uint64 ? std::to_string(static_cast<uint64_t>(value)) : std::to_string(value);
}

}  // namespace ingot::cli
