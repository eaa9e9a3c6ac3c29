// Turns TensorProtos into tensors, wherever their data lies.
#pragma once

#include <string>

#include "compiler/support/tensor.hpp"

namespace onnx {
class AttributeProto;
class SparseTensorProto;
class TensorProto;
}  // namespace onnx

namespace ingot {

/// Refuses a type that Ingot lacks, by its name.
DType element_type_from_onnx(int64_t code);
/// The same, but refuses the coded types too.
DType dtype_from_onnx(int64_t code);
/// "float32", "float8_e4m3fn", "complex64"
std::string onnx_type_name(int64_t code);

class TensorReader {
 public:
  /// External data is looked for beside the file at `model_path`.
  explicit TensorReader(std::string model_path) : model_path_(std::move(model_path)) {}

  [[nodiscard]] Tensor read(const onnx::TensorProto& proto) const;
  /// Fills in the zeros.
  [[nodiscard]] Tensor read(const onnx::SparseTensorProto& proto) const;
  /// The attribute's dense or sparse tensor.
  [[nodiscard]] Tensor read(const onnx::AttributeProto& proto) const;
  /// Like `read`, but takes the data out of `proto`, so that large weights are not held twice.
  [[nodiscard]] Tensor take(onnx::TensorProto& proto) const;

 private:
  /// The data in `proto`, as numbers of a type that fills whole bytes.
  [[nodiscard]] Tensor read_as(const onnx::TensorProto& proto, DType dtype, std::vector<int64_t> shape) const;
  [[nodiscard]] Tensor read_narrow(const onnx::TensorProto& proto, DType dtype,
                                   std::vector<int64_t> shape) const;
  [[nodiscard]] std::string external_path(const std::string& location) const;
  [[nodiscard]] Tensor read_external(const onnx::TensorProto& proto, DType dtype,
                                     std::vector<int64_t> shape) const;

  std::string model_path_;
};

}  // namespace ingot
