#pragma once

#include "compiler/custom/kernel_files.hpp"
#include "compiler/onnx/datum.hpp"
#include "compiler/onnx/node.hpp"

namespace ingot {

/// The outputs of a node whose operator is defined in a kernel file.
Data apply_custom(const KernelFiles& kernels, const std::string& name, const Data& inputs,
                  const NodeAttributes& attributes, Builder& graph);

}  // namespace ingot
