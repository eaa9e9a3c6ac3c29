// What a system's linkers, debuggers and profilers expect of the objects of a static library.
#pragma once

#include <llvm/IR/Module.h>

#include "compiler/ir/plan/module.hpp"

namespace ingot {

/// Marks the unit's functions, and the weights if it names them.
void suit_platform(llvm::Module& unit, const Module& module);

}  // namespace ingot
