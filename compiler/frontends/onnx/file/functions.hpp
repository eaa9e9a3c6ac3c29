// The functions that a model defines for itself.
#pragma once

#include <onnx/onnx_pb.h>

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "compiler/frontends/onnx/file/proto_file.hpp"

namespace ingot {

struct Function {
  const onnx::FunctionProto* proto = nullptr;
  Opsets opsets;
  std::vector<onnx::AttributeProto> defaults;
};

class Functions {
 public:
  /// Borrows `model`.
  explicit Functions(const onnx::ModelProto& model);

  /// Null if the node is an operator.
  [[nodiscard]] const Function* called_by(const onnx::NodeProto& node) const;

 private:
  using Overloads = std::map<std::string, Function>;
  std::map<std::pair<std::string, std::string>, Overloads> by_domain_and_name_;
};

/// Refuses a graph that would pass the limits once its calls are expanded, without expanding them.
void check_expansion(const onnx::GraphProto& graph, const Functions& functions);

}  // namespace ingot
