// Every output format is two files that belong together.
#pragma once

#include "compiler/support/output_files.hpp"

namespace ingot {

/// Puts both files in place, or leaves the earlier ones. Other compiles wait their turn. Only SIGKILL or a
/// power cut can come between the two.
void commit_both(PendingFile& first, PendingFile& second);

}  // namespace ingot
