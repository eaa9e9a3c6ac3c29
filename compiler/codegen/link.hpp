#pragma once

#include <string>
#include <vector>

#include "compiler/target/target.hpp"

namespace ingot {

/// The bytes of a shared library that needs only libm and libc. Its last segment holds `weights_section`
/// alone, at an address that is a multiple of `weights_alignment`.
std::string link_library(const std::vector<std::string>& objects, const Target& target,
                         int64_t weights_alignment);

}  // namespace ingot
