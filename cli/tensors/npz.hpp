// NumPy's .npz format: a ZIP archive with NAME.npy for each array.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/onnx/model_file.hpp"

namespace ingot::cli {

inline constexpr std::string_view zip_magic = "PK";

std::vector<NamedTensor> decode_npz(std::string_view content);
std::string encode_npz(std::span<const NamedTensor> tensors);

}  // namespace ingot::cli
