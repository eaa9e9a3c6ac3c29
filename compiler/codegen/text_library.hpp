// The compiler's copy of the text library, runtime/text.
#pragma once

#include <optional>
#include <string_view>

#include "compiler/ir/plan/module.hpp"

namespace ingot {

/// The bytes of its archive, if `module` calls it. Refuses a module for another architecture than the
/// compiler's.
std::optional<std::string_view> text_library_for(const Module& module);

}  // namespace ingot
