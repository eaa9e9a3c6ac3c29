#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "compiler/support/tensor.hpp"

namespace ingot {

/// What the user knows about a model's inputs beyond what its file says.
struct ImportOptions {
  std::map<std::string, std::vector<int64_t>> input_shapes;  ///< -1 leaves a dimension as the file has it
  std::map<std::string, int64_t> dims;
  std::set<std::string> separate_dims;         ///< names that are no hint that their axes agree
  std::map<std::string, Tensor> bound_inputs;  ///< already of the inputs' element types
  std::vector<std::string> only_outputs;       ///< any tensors of the main graph, in place of its outputs
  /// Inputs with an initializer that a run may override, besides the small ones.
  std::set<std::string> overridable;
  /// Refuses the runs in which like-named sizes differ, instead of serving them too.
  bool trusts_names = false;
  /// Gives one version, in which defaults are constants and like-named sizes agree, if the operators let
  /// them.
  bool is_standalone = false;
  /// Makes each tensor that the main graph computes an output, in the order of computing.
  bool exposes_intermediates = false;
};

}  // namespace ingot
