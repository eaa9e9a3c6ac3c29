#pragma once

#include <string>

#include "compiler/loop/kernel.hpp"

namespace ingot {

/// The loop IR's text form.
std::string to_text(const Kernel& kernel);

}  // namespace ingot
