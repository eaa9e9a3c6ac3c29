// NumPy's .npy format, versions 1 to 3.
#pragma once

#include <string>
#include <string_view>

#include "compiler/support/tensor.hpp"

namespace ingot::cli {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

/// Takes either byte order and either axis order. Two-byte void, which is how NumPy saves the bfloat16 of
/// ml_dtypes, is read as bfloat16. Unicode and byte strings are read as strings.
Tensor decode_npy(std::string_view content);

/// NumPy has no bfloat16, so that is written as float32. Strings are written as Unicode.
std::string encode_npy(const Tensor& tensor);

}  // namespace ingot::cli
