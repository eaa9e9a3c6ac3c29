// What a model's file says about itself and its values, beside the computation.
#pragma once

#include <onnx/onnx_pb.h>

#include <ingot/interface.hpp>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>

namespace ingot {

runtime::Metadata metadata_of(const onnx::ModelProto& model);

/// Without the optional and the sequence around it, if there are any.
const onnx::TypeProto& innermost_type(const onnx::TypeProto& type);
/// Where that, or the value of a map, is no tensor, the `dtype` says what it is instead, such as "sequence".
runtime::Declaration declaration_of(const onnx::ValueInfoProto& value);
/// Of a tensor.
std::optional<int64_t> rank_of(const onnx::ValueInfoProto& value);

/// The ranks that graphs declare for the first outputs of their nodes.
class DeclaredRanks {
 public:
  /// Only the first call for a graph costs anything.
  void add(const onnx::GraphProto& graph);
  [[nodiscard]] std::optional<int64_t> of(const onnx::NodeProto& node) const;

 private:
  std::unordered_set<const onnx::GraphProto*> graphs_;
  std::unordered_map<const onnx::NodeProto*, int64_t> ranks_;
};

}  // namespace ingot
