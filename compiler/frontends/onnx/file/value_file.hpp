// The .pb files of ONNX's test data, which do not say what kind of message they hold.
#pragma once

#include <onnx/onnx_pb.h>

#include <string>
#include <vector>

#include "compiler/frontends/onnx/model_file.hpp"

namespace ingot {

/// A NamedValue whose tensors are yet to be read.
struct ValueFile {
  std::string name;
  NamedValue::Kind kind = NamedValue::Kind::tensor;
  std::vector<onnx::TensorProto> tensors;
};

ValueFile load_value(const std::string& path);

}  // namespace ingot
