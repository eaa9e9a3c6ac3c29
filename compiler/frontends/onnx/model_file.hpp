// What can be learned from ONNX files without compiling them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "compiler/support/tensor.hpp"

namespace ingot {

struct ModelSummary {
  /// A size, or the name of a free dimension ("?" if it has none).
  using Dimension = std::variant<int64_t, std::string>;

  struct Port {
    std::string name;
    std::string type;                             ///< "float32", or "sequence" and the like
    std::optional<std::vector<Dimension>> shape;  ///< absent if the file gives no rank
  };

  struct Operator {
    std::string name;  ///< "Conv", or "com.acme.Warp" outside the default domain
    size_t count = 0;
    std::string first_node;
    bool supported = false;
  };

  std::string producer;
  std::map<std::string, int64_t> opsets;
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  std::vector<Operator> operators;  ///< most used first
  uint64_t weight_bytes = 0;
};

ModelSummary summarize_model(const std::string& path, const std::vector<std::string>& kernel_files = {});

struct NamedTensor {
  std::string name;  ///< may be empty
  Tensor tensor;
};

/// Reads a `.pb` file that holds one TensorProto.
NamedTensor read_tensor_proto(const std::string& path);

/// The files in which ONNX files keep their tensors' data. Each is given once, by a path that follows no more
/// links than it must, so that it stays right when a link is pointed elsewhere. Missing files are left out.
std::vector<std::string> external_files_of_model(const std::string& path);
std::vector<std::string> external_files_of_tensor(const std::string& path);

}  // namespace ingot
