#include "compiler/frontends/onnx/operator.hpp"

#include <unordered_map>

namespace ingot {

// Each is in its own file under operators/.
OperatorFamily math_operators();
OperatorFamily cast_operators();
OperatorFamily activation_operators();
OperatorFamily reduction_operators();
OperatorFamily shape_operators();
OperatorFamily indexing_operators();
OperatorFamily generator_operators();
OperatorFamily selection_operators();
OperatorFamily matrix_operators();
OperatorFamily convolution_operators();
OperatorFamily pooling_operators();
OperatorFamily normalization_operators();
OperatorFamily image_operators();
OperatorFamily signal_operators();
OperatorFamily loss_operators();
OperatorFamily quantization_operators();
OperatorFamily attention_operators();
OperatorFamily contrib_operators();
OperatorFamily contrib_attention_operators();
OperatorFamily contrib_cached_attention_operators();
OperatorFamily contrib_linear_attention_operators();
OperatorFamily contrib_rotary_operators();
OperatorFamily contrib_quantization_operators();
OperatorFamily recurrent_operators();
OperatorFamily control_flow_operators();
OperatorFamily sequence_operators();
OperatorFamily tree_operators();
OperatorFamily lookup_operators();
OperatorFamily preprocessing_operators();
OperatorFamily linear_model_operators();
OperatorFamily map_operators();
OperatorFamily text_operators();
OperatorFamily random_operators();
OperatorFamily retired_operators();

const std::vector<OperatorFamily>& operator_families() {
  static const std::vector<OperatorFamily> families{
      math_operators(),
      cast_operators(),
      activation_operators(),
      reduction_operators(),
      shape_operators(),
      indexing_operators(),
      generator_operators(),
      selection_operators(),
      matrix_operators(),
      convolution_operators(),
      pooling_operators(),
      normalization_operators(),
      image_operators(),
      signal_operators(),
      loss_operators(),
      quantization_operators(),
      attention_operators(),
      recurrent_operators(),
      control_flow_operators(),
      sequence_operators(),
      tree_operators(),
      lookup_operators(),
      preprocessing_operators(),
      linear_model_operators(),
      map_operators(),
      text_operators(),
      random_operators(),
      retired_operators(),
      contrib_operators(),
      contrib_attention_operators(),
      contrib_cached_attention_operators(),
      contrib_linear_attention_operators(),
      contrib_rotary_operators(),
      contrib_quantization_operators(),
  };
  return families;
}

const Operator* find_operator(std::string_view name) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const Operator*> table;
    for (const OperatorFamily& family : operator_families()) {
      for (const Operator& entry : family.operators) table.emplace(entry.name(), &entry);
    }
    return table;
  }();
  const auto found = by_name.find(name);
  return found == by_name.end() ? nullptr : found->second;
}

}  // namespace ingot
