#pragma once

#include <nlohmann/json_fwd.hpp>

#include "compiler/plan/weights.hpp"

namespace ingot {

/// The ports, buffers and steps of one variant, whose kernels start at `first_kernel` in the library's table.
nlohmann::json plan_json(const Graph& graph, const Variant& variant, const Weights& weights,
                         size_t first_kernel);

}  // namespace ingot
