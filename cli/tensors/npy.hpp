// NumPy's .npy format, versions 1 to 3.
#pragma once

#include <string>
#include <string_view>

#include "cli/tensors/stored_tensor.hpp"

namespace ingot::cli {

inline constexpr std::string_view npy_magic = "\x93NUMPY";

/// How many bytes from the start of a file give the size of its header.
inline constexpr size_t npy_preamble_bytes = 12;

/// The size of the header, with all that comes before it.
size_t npy_header_bytes(std::string_view preamble);

/// The type and the shape, from the header alone. Refuses one that does not describe a file of `file_bytes`.
StoredTensor summarize_npy(std::string_view header, uint64_t file_bytes);

/// Takes either byte order and either axis order. Two-byte void, which is how NumPy saves the bfloat16 of
/// ml_dtypes, is read as bfloat16, and one-byte void as uint8. Unicode and byte strings are read as strings.
Tensor decode_npy(std::string_view content);

/// A type that NumPy lacks is written as `numpy_type_for` it. Strings are written as Unicode.
std::string encode_npy(const Tensor& tensor);

}  // namespace ingot::cli
