#include "compiler/codegen/footprint.hpp"

#include <llvm/IR/DiagnosticHandler.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/Object/ObjectFile.h>
#include <llvm/TargetParser/Triple.h>

#include <algorithm>
#include <memory>

namespace ingot {
namespace {

/// LLVM tells a frame's size, in any object format, by a warning that it is over a limit.
class FrameSizes final : public llvm::DiagnosticHandler {
 public:
  explicit FrameSizes(StackFrames& frames) : frames_(frames) {}

  bool handleDiagnostics(const llvm::DiagnosticInfo& info) override {
    const auto* frame = llvm::dyn_cast<llvm::DiagnosticInfoStackSize>(&info);
    if (frame == nullptr) return false;
    frames_[frame->getFunction().getName().str()].bytes = static_cast<int64_t>(frame->getStackSize());
    return true;
  }

 private:
  StackFrames& frames_;
};

class CallGraph {
 public:
  explicit CallGraph(const std::vector<StackFrames>& units) : units_(units) {
    for (size_t unit = 0; unit < units.size(); ++unit) {
      for (const auto& [name, frame] : units[unit]) homes_.emplace(name, unit);
    }
  }

  /// The most stack that a call from `unit` takes. Nothing recurses.
  int64_t depth(size_t unit, const std::string& name) {
    if (!homes_.contains(name)) return 0;
    if (!units_[unit].contains(name)) unit = homes_.at(name);
    const StackFrame& frame = units_[unit].at(name);
    if (const auto known = depths_.find(&frame); known != depths_.end()) return known->second;
    int64_t deepest = 0;
    for (const std::string& callee : frame.callees) deepest = std::max(deepest, depth(unit, callee));
    return depths_[&frame] = frame.bytes + frame.unreported_bytes + deepest;
  }

 private:
  const std::vector<StackFrames>& units_;
  std::map<std::string, size_t> homes_;
  std::map<const StackFrame*, int64_t> depths_;
};

}  // namespace

void record_frames(llvm::Module& unit, StackFrames& frames) {
  // The only calls through a pointer that a run on one thread makes are those of kernels.
  std::vector<std::string> kernels;
  for (const llvm::Function& function : unit) {
    if (function.isDeclaration() && function.hasAddressTaken()) kernels.push_back(function.getName().str());
  }
  const bool is_x86 = llvm::Triple(unit.getTargetTriple()).isX86();
  const bool is_64_bit = unit.getDataLayout().getPointerSize() == 8;
  for (llvm::Function& function : unit) {
    if (function.isDeclaration()) continue;
    function.addFnAttr("warn-stack-size", "0");
    StackFrame& frame = frames[function.getName().str()];
    int64_t arguments = 0;
    for (const llvm::Instruction& instruction : llvm::instructions(function)) {
      const auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
      if (call == nullptr || call->isInlineAsm()) continue;
      arguments = std::max<int64_t>(arguments, call->arg_size());
      if (call->isIndirectCall()) {
        frame.callees.insert(frame.callees.end(), kernels.begin(), kernels.end());
      } else {
        frame.callees.push_back(call->getCalledOperand()->getName().str());
      }
    }
    std::ranges::sort(frame.callees);
    frame.callees.erase(std::ranges::unique(frame.callees).begin(), frame.callees.end());
    constexpr int64_t widest_alignment = 64;
    frame.unreported_bytes = (is_64_bit ? widest_alignment : 0) + (is_x86 ? 8 * (arguments + 1) : 0);
  }
  unit.getContext().setDiagnosticHandler(std::make_unique<FrameSizes>(frames));
}

CodeFootprint footprint_of(const Module& module, const std::vector<std::string>& files,
                           const std::vector<StackFrames>& frames) {
  // For memmove, the arithmetic of the C compiler's runtime, and the red zone of x86-64.
  const int64_t leaf_bytes = module.targets[0].pointer_bytes == 4 ? 96 : 128;
  CodeFootprint footprint;
  for (const Standalone::Entry& entry : module.standalone->entries)
    footprint.stack_bytes =
        std::max(footprint.stack_bytes, CallGraph(frames).depth(0, entry.run.name) + leaf_bytes);
  for (const std::string& file : files) {
    const auto object = llvm::cantFail(llvm::object::ObjectFile::createObjectFile({file, ""}));
    for (const llvm::object::SectionRef& section : object->sections()) {
      const auto bytes = static_cast<int64_t>(llvm::alignTo(section.getSize(), section.getAlignment()));
      if (section.isBSS()) {
        footprint.static_bytes += bytes;
      } else if (section.isBerkeleyText() || section.isBerkeleyData()) {
        footprint.code_bytes += bytes;
      }
    }
  }
  return footprint;
}

}  // namespace ingot
