// Checks around linking a user's object files into the library.
#pragma once

#include <string>

namespace ingot {

/// Refuses all but an ELF object file or an archive. The linker would take a shared library as a dependency,
/// and anything else as a script.
void require_object_or_archive(const std::string& path);

/// Refuses a linked library that needs symbols that libc and libm lack. This machine's stand in for the
/// target's.
void require_self_contained(const std::string& library);

}  // namespace ingot
