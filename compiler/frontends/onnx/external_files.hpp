// The files in which ONNX files keep their tensors' data. Each is given once, by a path that follows no more
// links than it must, so that it stays right when a link is pointed elsewhere. Missing files are left out.
#pragma once

#include <string>
#include <vector>

namespace ingot {

std::vector<std::string> external_files_of_model(const std::string& path);

/// For a `.pb` file that holds one TensorProto.
std::vector<std::string> external_files_of_tensor(const std::string& path);

}  // namespace ingot
