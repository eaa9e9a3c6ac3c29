#include "compiler/frontends/onnx/operators/classical.hpp"

#include <string>
#include <utility>
#include <vector>

#include "compiler/frontends/onnx/operators/operands.hpp"
#include "compiler/frontends/onnx/values/strings.hpp"

namespace ingot {

Value constant_vector(const OnnxNode& node, const Floats& elements) {
  return node.graph().constant(vector_of(DType::float32, elements));
}

Value as_rows(Value features) {
  if (features.rank() == 1) return unsqueeze(features, {0});
  if (features.rank() != 2) refuse("the features must have rank 1 or 2, but have rank {}", features.rank());
  return features;
}

PostTransform post_transform_attr(const OnnxNode& node) {
  return choice_attr<PostTransform>(node, "post_transform",
                                    {"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"});
}

Tensor strings_or_integers(const OnnxNode& node, std::string_view strings, std::string_view integers) {
  auto words = node.attr(strings, std::vector<std::string>());
  Ints numbers = node.attr(integers, Ints());
  if (words.empty() == numbers.empty()) refuse("it must have either {} or {}", strings, integers);
  return words.empty() ? vector_of(DType::int64, std::move(numbers))
                       : vector_of(DType::string, std::move(words));
}

Tensor keys_like(const GeneralNode& node, Coding coding, const Tensor& keys, std::string_view what) {
  const bool are_strings = keys.dtype() == DType::string;
  if (coding != (are_strings ? keys.dtype() : Coding())) {
    refuse("the {} are {}, but the input has {}", what, are_strings ? "strings" : "integers",
           coding ? name_of(*coding) : "numbers");
  }
  return node.strings().numbered(keys);
}

Tensor class_labels(const OnnxNode& node, std::string_view integers) {
  return strings_or_integers(node, "classlabels_strings", integers);
}

Datum labelled(const GeneralNode& node, const Tensor& labels, Value classes) {
  const Datum all = node.strings().constant(node.graph(), labels);
  return Datum::of(labels_at(all.tensor(), classes), all.coding);
}

}  // namespace ingot
