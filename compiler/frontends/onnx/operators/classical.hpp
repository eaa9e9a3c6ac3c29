// Readers for the inputs and attributes that the operators of ai.onnx.ml share.
#pragma once

#include <string_view>

#include "compiler/frontends/onnx/graph/general_node.hpp"
#include "compiler/ops/ml/scores.hpp"

namespace ingot {

/// Features as [rows, features], in their own type. A vector is one row.
Value as_rows(Value features);

PostTransform post_transform_attr(const OnnxNode& node);

/// A vector of strings or int64, from whichever of the two attributes has entries.
Tensor strings_or_integers(const OnnxNode& node, std::string_view strings, std::string_view integers);

/// A classifier's labels. The attribute for integers is "classlabels_ints" or "classlabels_int64s".
Tensor class_labels(const OnnxNode& node, std::string_view integers);

/// The label of each of `classes`, as `labels_at` takes them.
Datum labelled(const GeneralNode& node, const Tensor& labels, Value classes);

}  // namespace ingot
