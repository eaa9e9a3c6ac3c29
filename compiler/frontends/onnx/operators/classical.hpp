// Readers for the inputs and attributes that the operators of ai.onnx.ml share.
#pragma once

#include <string_view>
#include <vector>

#include "compiler/frontends/onnx/graph/general_node.hpp"
#include "compiler/ops/ml/scores.hpp"

namespace ingot {

using Floats = std::vector<float>;

Value constant_vector(const OnnxNode& node, const Floats& elements);

/// Features as [rows, features], in their own type. A vector is one row.
Value as_rows(Value features);

PostTransform post_transform_attr(const OnnxNode& node);

/// A vector of strings or int64, from whichever of the two attributes has entries.
Tensor strings_or_integers(const OnnxNode& node, std::string_view strings, std::string_view integers);

/// Such a vector as int64 numbers, to look up elements that have `coding`. Refuses keys of the other type.
Tensor keys_like(const GeneralNode& node, Coding coding, const Tensor& keys, std::string_view what);

/// A classifier's labels. The attribute for integers is "classlabels_ints" or "classlabels_int64s".
Tensor class_labels(const OnnxNode& node, std::string_view integers);

/// The label of each of `classes`, as `labels_at` takes them.
Datum labelled(const GeneralNode& node, const Tensor& labels, Value classes);

}  // namespace ingot
