// How much memory a standalone model's object files take, once they are linked and run.
#pragma once

#include <llvm/IR/Module.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "compiler/codegen/objects.hpp"

namespace ingot {

struct StackFrame {
  int64_t bytes = 0;
  int64_t unreported_bytes = 0;  ///< at most: for aligning it, and for what a call pushes
  std::vector<std::string> callees;
};
/// Of one unit's functions, by name.
using StackFrames = std::map<std::string, StackFrame>;

/// Notes whom the unit's functions call, and has LLVM add the sizes of their frames as it compiles them.
void record_frames(llvm::Module& unit, StackFrames& frames);

/// `frames` are those of each of the `files`.
CodeFootprint footprint_of(const Module& module, const std::vector<std::string>& files,
                           const std::vector<StackFrames>& frames);

}  // namespace ingot
