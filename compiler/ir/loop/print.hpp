#pragma once

#include <array>
#include <string>
#include <string_view>

#include "compiler/ir/loop/kernel.hpp"

namespace ingot {

/// In the order of Scope.
inline constexpr auto scope_names =
    std::to_array<std::string_view>({"input", "output", "scratch", "header", "local", "shared"});

/// The loop IR's text form, which `parse_kernels` reads back.
std::string to_text(const Kernel& kernel);

}  // namespace ingot
