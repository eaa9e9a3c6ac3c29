#pragma once

#include "cli/output/exit_code.hpp"

namespace ingot::cli {

/// Parses the arguments and runs the subcommand that they name.
ExitCode run_command_line(int argc, const char* const* argv);

}  // namespace ingot::cli
