#include "compiler/frontends/onnx/file/defaults.hpp"

#include <algorithm>
#include <array>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "compiler/frontends/onnx/file/tensor_reader.hpp"
#include "compiler/support/tensor.hpp"

namespace ingot {
namespace {

constexpr int64_t least_large = 4096;

/// Whether the operator's small operands become part of the large weights near it.
bool folds_into_weights(const onnx::NodeProto& node) {
  constexpr auto marks = std::to_array<std::string_view>(
      {"BatchNormalization", "uantize", "QLinear", "QGemm", "QAttention", "Integer", "NBits", "Bnb4"});
  return std::ranges::any_of(
      marks, [&](std::string_view mark) { return node.op_type().find(mark) != std::string::npos; });
}

/// What those operators read, and what the nodes just before them do, such as a convolution's bias.
std::unordered_set<std::string> folded_into_weights(const onnx::GraphProto& graph) {
  std::unordered_set<std::string> read;
  for (const onnx::NodeProto& node : graph.node()) {
    if (folds_into_weights(node)) read.insert(node.input().begin(), node.input().end());
  }
  std::unordered_set<std::string> names = read;
  for (const onnx::NodeProto& node : graph.node()) {
    if (node.output_size() > 0 && read.contains(node.output(0)))
      names.insert(node.input().begin(), node.input().end());
  }
  return names;
}

}  // namespace

std::unordered_set<std::string> weight_names(const onnx::GraphProto& graph) {
  std::unordered_set<std::string> names;
  for (const auto& dense : graph.initializer()) names.insert(dense.name());
  for (const auto& sparse : graph.sparse_initializer()) names.insert(sparse.values().name());
  return names;
}

SmallDefaults small_defaults_of(const onnx::ModelProto& model) {
  if (!allows_overriding(model)) return {};
  const onnx::GraphProto& graph = model.graph();
  std::unordered_map<std::string_view, int32_t> input_types;
  for (const onnx::ValueInfoProto& input : graph.input()) {
    input_types.emplace(input.name(), input.type().tensor_type().elem_type());
  }
  SmallDefaults small;
  bool lists_large_ones = false;
  const auto consider = [&](const onnx::TensorProto& values, const auto& dims) {
    const auto input = input_types.find(values.name());
    if (input == input_types.end() || input->second != values.data_type()) return;
    if (checked_element_count(std::vector<int64_t>(dims.begin(), dims.end())) >= least_large) {
      lists_large_ones = true;
      return;
    }
    small.all.insert(values.name());
    if (is_float(element_type_from_onnx(values.data_type()))) small.floats.insert(values.name());
  };
  for (const auto& dense : graph.initializer()) consider(dense, dense.dims());
  for (const auto& sparse : graph.sparse_initializer()) consider(sparse.values(), sparse.dims());

  if (!lists_large_ones) return small;
  for (const std::string& name : folded_into_weights(graph)) {
    small.all.erase(name);
    small.floats.erase(name);
  }
  return small;
}

}  // namespace ingot
