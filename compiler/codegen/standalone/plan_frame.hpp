// A frame as one plan sees it: its registers, and the addresses of its buffers.
#pragma once

#include <vector>

#include "compiler/codegen/standalone/frame.hpp"

namespace ingot {

/// The plan of one entry for one target, and what its code refers to.
struct PlanCode {
  PlanCode(llvm::Module& unit, const Module& module, size_t index, size_t target, const FrameLayout& frame,
           llvm::Function* launch);

  Word value(Procedure& procedure, const Frame& state, runtime::Size size) const;

  llvm::Module& unit;
  const Standalone& standalone;
  const Standalone::Entry& entry;
  const runtime::EntryPlan& plan;
  const ArenaLayout& arena;
  const std::vector<Kernel>& kernels;
  const FrameLayout& frame;
  llvm::Function* launch;
  std::vector<size_t> slots;  ///< by Size: its place among the frame's registers
};

/// A procedure that takes the frame, and gives a status.
class PlanProcedure : public Procedure {
 public:
  PlanProcedure(const PlanCode& code, const std::string& name)
      : Procedure(code.unit, name, 1), code(code), frame(*this, code.frame, argument(0)) {}

  Word value(runtime::Size size) { return code.value(*this, frame, size); }
  Place register_of(runtime::Size size) { return frame.registers()[code.slots[size]]; }
  Word address_of(runtime::BufferIndex index);
  Word address_of(const ArenaLayout::Block& block) { return frame[Field::arena] + value(block.offset); }
  Word weights();
  /// The number of a port's elements, by its registers as they are now.
  Word elements_of(const runtime::Port& port);
  /// Fails with bad_size if it overflows.
  Word product(Word a, Word b);
  /// Gives the caller an output's shape, if that is free and the caller's pointer is not null.
  void publish_shape(size_t output);

  void fail_if(Word condition, Standalone::Status status) { return_if(condition, code_of(status)); }

  const PlanCode& code;
  const Frame frame;
};

/// Runs the steps, and has the procedure return the status of one that fails.
void run_steps(PlanProcedure& procedure, const runtime::Steps& steps);

/// Each takes the frame, and gives a status.
struct PlanFunctions {
  /// Runs the shape steps, from the free sizes, the number of threads and the arena's size.
  llvm::Function* compute_shapes;
  /// The whole run, with its checks of the caller's memory.
  llvm::Function* run;
};
PlanFunctions emit_plan(const PlanCode& code);

}  // namespace ingot
