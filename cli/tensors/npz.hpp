// NumPy's .npz format: a ZIP archive with NAME.npy for each array.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/tensors/stored_tensor.hpp"
#include "compiler/frontends/onnx/model_file.hpp"

namespace ingot::cli {

inline constexpr std::string_view zip_magic = "PK";

/// Unpacks only the arrays' headers.
std::vector<StoredTensor> open_npz(std::string content);

/// Whether it is an archive with nothing but arrays, going by their names.
bool is_npz(std::string_view content);

std::string encode_npz(std::span<const NamedTensor> tensors);

}  // namespace ingot::cli
