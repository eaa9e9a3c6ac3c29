// A custom operator whose tensor expressions are steered by a schedule.
#pragma once

#include "compiler/frontends/kernel_file/kernel_files.hpp"
#include "compiler/frontends/kernel_file/tensor_lines.hpp"

namespace ingot {

/// Reads the schedules that follow `lines`, and adds the lines to the signature's graph: as kernels where a
/// schedule applies, and as `define_by_lines` does elsewhere. Gives the outputs.
Values define_by_schedule(Tokens& tokens, const TensorLines& lines, const Signature& signature,
                          const CustomOptions& options);

}  // namespace ingot
