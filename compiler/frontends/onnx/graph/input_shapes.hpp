// The shapes of a model's inputs, from its file and the user's flags.
#pragma once

#include <onnx/onnx_pb.h>

#include <map>
#include <set>

#include "compiler/frontends/onnx/import_options.hpp"
#include "compiler/ir/expr/shape.hpp"

namespace ingot {

class InputShapes {
 public:
  /// Refuses flags that name nothing in the model, or contradict it.
  InputShapes(const onnx::GraphProto& proto, const ImportOptions& options);

  /// Of an input's tensor, or of each tensor in its sequence.
  [[nodiscard]] Shape shape_of(const onnx::ValueInfoProto& input) const;

 private:
  using Dimension = onnx::TensorShapeProto::Dimension;

  [[nodiscard]] Expr size_of(const Dimension& dimension, const std::string& fallback_name) const;
  [[nodiscard]] const std::vector<int64_t>* given_shape(const std::string& input) const;
  /// Holds a given shape against the model's. Fixing a named dimension in one input fixes it in the others.
  void learn_from(const onnx::ValueInfoProto& input);

  const ImportOptions& options_;
  std::map<std::string, int64_t> named_;
  std::set<std::string> dimension_names_;
};

}  // namespace ingot
