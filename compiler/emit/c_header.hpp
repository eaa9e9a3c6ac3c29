// The header of a static library.
#pragma once

#include <string>
#include <string_view>

#include "compiler/ir/plan/module.hpp"

namespace ingot {

/// It is C99, and C++ too.
std::string c_header(const Module& module);

/// Whether c_header wrote it.
bool is_c_header(std::string_view content);

}  // namespace ingot
