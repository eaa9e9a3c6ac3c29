#pragma once

#include "compiler/codegen/cuda/ptx.hpp"
#include "compiler/plan/program.hpp"

namespace ingot {

/// Those in which some call passes the key of a random operator.
KeyParameters key_parameters(const Program& program);

}  // namespace ingot
