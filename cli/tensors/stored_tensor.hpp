#pragma once

#include <functional>
#include <string>
#include <vector>

#include "compiler/support/tensor.hpp"

namespace ingot::cli {

/// A tensor in a file, known by its header. A small file can unpack to a huge tensor, so check before
/// loading.
struct StoredTensor {
  std::string name;  ///< may be empty
  DType dtype = DType::float32;
  std::vector<int64_t> shape;
  std::function<Tensor()> load;
  /// NumPy saves the narrow types as one-byte void, without saying which. They load as uint8.
  bool is_void = false;
};

/// For one that is in memory already.
inline StoredTensor as_stored(std::string name, const Tensor& tensor) {
  return {std::move(name), tensor.dtype(), tensor.shape(), [tensor] { return tensor; }};
}

}  // namespace ingot::cli
