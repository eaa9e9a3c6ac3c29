// The integer arithmetic of "size" steps.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

namespace ingot::runtime {

enum class SizeFunction : uint8_t {
  copy,
  add,
  mul,
  min,
  max,
  div,
  mod,
  eq,
  ne,
  lt,
  le,
  logical_and,
  logical_or,
  logical_not,
  select,
};

/// Nothing if there is no such function, or it does not take that many arguments.
std::optional<SizeFunction> parse_size_function(std::string_view name, size_t argument_count);

/// Applies `function` to the registers that `arguments` index. Nothing if the result overflows.
std::optional<int64_t> evaluate(SizeFunction function, std::span<const uint32_t> arguments,
                                std::span<const int64_t> registers);

}  // namespace ingot::runtime
