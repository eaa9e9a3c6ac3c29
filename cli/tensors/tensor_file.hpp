// Tensors in files, and whom they are meant for.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/onnx/model_file.hpp"

namespace ingot::cli {

/// Reads .npz and .npy files, told by their content, and ONNX .pb files.
std::vector<NamedTensor> read_tensor_files(std::span<const std::string> paths);

/// Writes .npy if `path` ends so, and .npz otherwise. A failure leaves an earlier file as it was.
void write_tensor_file(const std::string& path, std::span<const NamedTensor> tensors);

/// For each of `names`, the tensor meant for it, if any. One unnamed tensor goes to the only name. Refuses a
/// tensor that is meant for none. `role` is "input" or "output".
std::vector<std::optional<Tensor>> match_by_name(std::span<const NamedTensor> tensors,
                                                 std::span<const std::string> names, std::string_view role);

}  // namespace ingot::cli
