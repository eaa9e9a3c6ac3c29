#pragma once

#include "compiler/frontends/kernel_file/kernel_files.hpp"
#include "compiler/frontends/onnx/graph/node.hpp"
#include "compiler/frontends/onnx/values/datum.hpp"

namespace ingot {

/// The outputs of a node whose operator is defined in a kernel file.
Data apply_custom(const KernelFiles& kernels, const std::string& name, const Data& inputs,
                  const NodeAttributes& attributes, Builder& graph);

}  // namespace ingot
