// What the families of attention operators share.
#pragma once

#include "compiler/frontends/onnx/graph/node.hpp"
#include "compiler/ops/nn/attention.hpp"

namespace ingot {

/// The attribute "scale", where 0 stands for the usual one.
std::optional<float> nonzero_scale(const OnnxNode& node);

/// For what a schema of com.microsoft describes, but ONNX Runtime does not compute on a CPU.
[[noreturn]] void refuse_gpu_option(std::string_view option);

/// What ONNX's LinearAttention and ONNX Runtime's do once they have their heads. It reads decay and beta only
/// if the update rule has a use for them.
Values attend_linearly(const OnnxNode& node, const Heads& heads);

}  // namespace ingot
