// RE2, as the text library reaches it.
//
// Debian builds RE2's archive for executables alone, so it cannot be linked into a model's library. Instead,
// a model with patterns carries two shared libraries as bytes: RE2's, and this wrapper around it. The first
// such model in a process loads them from memory for all, so a change to these structs needs a new soname.
#pragma once

#include <cstddef>
#include <string_view>

namespace ingot::text {

struct Match {
  size_t start = 0;
  size_t end = 0;
};

struct Re2 {
  /// Null if the pattern is malformed.
  void* (*compile)(std::string_view pattern);
  void (*release)(void* compiled);
  bool (*matches)(const void* compiled, std::string_view string);
  bool (*find)(const void* compiled, std::string_view string, size_t start, Match& match);
};

/// The wrapper stays loaded until the process ends.
const Re2& load_re2();

}  // namespace ingot::text
