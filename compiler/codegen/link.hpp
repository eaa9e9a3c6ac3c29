#pragma once

#include <string>
#include <vector>

#include "compiler/target/target.hpp"

namespace ingot {

/// A user's object files and archives, and the functions that are wanted from them.
struct LinkedFiles {
  std::vector<std::string> paths;
  std::vector<std::string> functions;
};

/// The bytes of a shared library that needs only libm and libc. Its last segment holds `weights_section`
/// alone, at an address that is a multiple of `weights_alignment`.
std::string link_library(const std::vector<std::string>& objects, const Target& target,
                         int64_t weights_alignment, const LinkedFiles& linked = {});

}  // namespace ingot
