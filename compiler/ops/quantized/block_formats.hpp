// The block formats of llama.cpp, in which a run of bytes holds some codes together with their scales.
#pragma once

#include <string_view>

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

/// The tensor of `shape` that the uint8 vector `bytes` holds, in a format such as "gguf:q4_0".
Value decode_blocks(Value bytes, std::string_view name, const std::vector<int64_t>& shape, DType dtype);

}  // namespace ingot
