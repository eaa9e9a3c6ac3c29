// An initializer that is also an input is that input's default.
#pragma once

#include <onnx/onnx_pb.h>

#include <set>
#include <string>
#include <unordered_set>

namespace ingot {

/// Before IR version 4, every weight had to be listed as an input, so that means nothing.
inline bool allows_overriding(const onnx::ModelProto& model) { return model.ir_version() >= 4; }

std::unordered_set<std::string> weight_names(const onnx::GraphProto& graph);

/// The inputs that a run may override without a flag. Some exporters list every weight as an input. The large
/// ones would then be stored twice, and so would be with the small ones that get folded into them.
struct SmallDefaults {
  std::set<std::string> all;
  std::set<std::string> floats;
};
SmallDefaults small_defaults_of(const onnx::ModelProto& model);

}  // namespace ingot
