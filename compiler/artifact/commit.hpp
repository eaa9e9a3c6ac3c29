#pragma once

#include <string>

#include "compiler/support/files.hpp"

namespace ingot {

/// Puts both files in place, or leaves the earlier ones. Only SIGKILL or a power cut can come between the
/// two; the runtime then refuses the pair, as the new library holds the hash of the new graph.
void commit_pair(const std::string& library_path, PendingFile& library, PendingFile& graph);

}  // namespace ingot
