// How the files of an earlier --dump-code are told from other files.
#pragma once

#include "compiler/support/output_files.hpp"

namespace ingot {

/// Claims `prefix`.`kind`.
Destination claim_dump(OutputFiles& outputs, const std::string& prefix, const std::string& kind);

}  // namespace ingot
