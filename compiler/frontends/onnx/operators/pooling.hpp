// The pooling that other operators contain.
#pragma once

#include "compiler/frontends/onnx/graph/node.hpp"

namespace ingot {

/// Whether count_include_pad also counts the places beyond the padding that ceil_mode reaches.
enum class Overhang : uint8_t { left_out, counted };

/// AveragePool of `x`, by the attributes of `node`.
Value window_averages(const OnnxNode& node, Value x, Overhang overhang = Overhang::left_out);

}  // namespace ingot
