// What stands in for the runtime in a standalone model. Each part is written into the unit that holds the
// model's public functions, for the plainest CPU of its architecture.
#pragma once

#include <llvm/IR/Module.h>

#include <string>
#include <vector>

#include "compiler/codegen/standalone/frame.hpp"

namespace ingot {

/// Adds the functions that `module.standalone` declares. They refer to its kernels and weights by their
/// private symbols.
void emit_standalone(llvm::Module& unit, const Module& module);

/// `launch(frame, kernel, tasks, uses_scratch)`: runs a call whose arguments are in the frame, on the frame's
/// threads, and gives the kernel's status.
llvm::Function* emit_launch(llvm::Module& unit, const FrameLayout& layout, const Target& target);

/// How many of `targets`, from the first, lead up to the best one that this CPU can run. So it is 0 for none.
Word count_to_best_target(Procedure& procedure, const std::vector<Target>& targets);

/// Runs `body` with rounding to nearest, subnormals and no traps, and then gives the thread its own modes
/// back.
void in_ieee_mode(Procedure& procedure, const Target& target, Procedure::Body body);

/// Where a run finds its strings. docs/reference/formats.md describes the model's table.
struct StringTables {
  Word known;
  Word new_strings;
  Word new_slots;
};
/// Has the procedure return a status if a string is null.
void number_strings(Procedure& procedure, const StringTables& tables, Word texts, Word numbers, Word count);
void spell_strings(Procedure& procedure, const StringTables& tables, Word spelled, Word numbers, Word texts,
                   Word count);

}  // namespace ingot
