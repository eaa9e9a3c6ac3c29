// What can be learned from ONNX files without compiling them.
#pragma once

#include <cstdint>
#include <ingot/interface.hpp>
#include <map>
#include <string>
#include <vector>

#include "compiler/support/tensor.hpp"

namespace ingot {

struct ModelSummary {
  struct Operator {
    std::string name;  ///< "Conv", or "com.acme.Warp" outside the default domain
    size_t count = 0;
    std::string first_node;
    bool supported = false;
  };

  /// An axis of an input that the file names, or gives a meaning such as "DATA_BATCH".
  struct LabelledAxis {
    std::string input;
    int64_t axis = 0;
    std::string name;
    std::string denotation;
  };

  std::string producer;
  std::map<std::string, int64_t> opsets;
  runtime::Interface interface;     ///< every input with a default counts as overridable
  std::vector<Operator> operators;  ///< most used first
  uint64_t weight_bytes = 0;
  std::vector<LabelledAxis> labelled_axes;  ///< of the tensors among the inputs without a default
  bool has_model_version = false;           ///< since the metadata has 0 for none
};

ModelSummary summarize_model(const std::string& path, const std::vector<std::string>& kernel_files = {});

struct NamedTensor {
  std::string name;  ///< may be empty
  Tensor tensor;
};

/// A tensor, a sequence of them, a map as its keys and its values, or an empty optional.
struct NamedValue {
  enum class Kind : uint8_t { tensor, sequence, map, none };

  std::string name;  ///< may be empty
  Kind kind = Kind::tensor;
  std::vector<Tensor> tensors;
};

/// Reads a `.pb` file that holds one TensorProto, SequenceProto or OptionalProto. An optional tensor comes as
/// a sequence of at most one, since nothing in their files tells the two apart.
NamedValue read_value_proto(const std::string& path);

/// The files in which ONNX files keep their tensors' data. Each is given once, by a path that follows no more
/// links than it must, so that it stays right when a link is pointed elsewhere. Missing files are left out.
std::vector<std::string> external_files_of_model(const std::string& path);
std::vector<std::string> external_files_of_tensor(const std::string& path);

}  // namespace ingot
