#pragma once

#include "compiler/support/output_files.hpp"

namespace ingot {

/// Puts both files in place, or leaves the earlier ones. Other compiles wait their turn. Only SIGKILL or a
/// power cut can come between the two; the runtime then refuses the pair.
void commit_pair(PendingFile& library, PendingFile& graph);

}  // namespace ingot
