// The integer arithmetic of "size" steps.
#pragma once

#include <cstdint>
#include <ingot/plan.hpp>
#include <optional>
#include <span>

namespace ingot::runtime {

/// Applies `function` to the registers that `arguments` index. Nothing if the result overflows.
std::optional<int64_t> evaluate(SizeFunction function, std::span<const uint32_t> arguments,
                                std::span<const int64_t> registers);

}  // namespace ingot::runtime
