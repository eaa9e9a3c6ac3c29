#pragma once

#include <string>

#include "compiler/fusion/fusion.hpp"

namespace ingot {

/// What an attention does about keys that a mask hides. The text goes after the name of its call.
std::string skipping_of(const Group& attention, bool is_on_gpu);

}  // namespace ingot
