// --depfile: the files that a compile reads, as a rule for Make and Ninja.
#pragma once

#include <string>
#include <vector>

#include "compiler/support/output_files.hpp"

namespace ingot::cli {

extern const FileKind depfile_kind;

/// Refuses a path that cannot be written so that build tools read it as the name of a file.
std::string depfile_text(const std::string& prefix, const std::vector<std::string>& files);

}  // namespace ingot::cli
