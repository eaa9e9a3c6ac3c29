// The two ways in which ai.onnx.ml lists the nodes of trees in attributes.
#pragma once

#include <string>
#include <vector>

#include "compiler/frontends/onnx/graph/node.hpp"
#include "compiler/ops/ml/tree_ensemble.hpp"

namespace ingot {

/// TreeEnsemble's, in which a branch gives the positions of its children.
TreeEnsemble trees_by_position(const OnnxNode& node);

/// That of the older operators, in which each node has the id of its tree and one of its own. The attributes
/// of the votes start with `votes`.
TreeEnsemble trees_by_id(const OnnxNode& node, const std::string& votes);

/// The floats `name`, or the tensor NAME_as_tensor. Empty if the node has neither.
std::vector<double> reals_attr(const OnnxNode& node, const std::string& name);

}  // namespace ingot
