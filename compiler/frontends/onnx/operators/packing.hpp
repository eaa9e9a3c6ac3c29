// Pack and Unpack: small codes, stored as a stream of bits along one axis.
#pragma once

#include "compiler/frontends/onnx/graph/node.hpp"

namespace ingot {

Value pack(OnnxNode& node);
Value unpack(OnnxNode& node);

}  // namespace ingot
