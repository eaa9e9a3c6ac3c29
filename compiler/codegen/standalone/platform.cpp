#include "compiler/codegen/standalone/platform.hpp"

#include "compiler/target/linkers.hpp"

namespace ingot {

void suit_platform(llvm::Module& unit, const Module& module) {
  const Target& target = module.targets.front();
  // Windows needs unwind tables, and macOS frame pointers. Elsewhere the tables only serve stack traces.
  const bool has_tables = target.system == System::windows || (target.has_threads() && !target.prefers_size);
  for (llvm::Function& function : unit) {
    if (function.isDeclaration()) continue;
    if (has_tables) function.setUWTableKind(llvm::UWTableKind::Default);
    if (target.system == System::macos) function.addFnAttr("frame-pointer", "non-leaf");
  }
  llvm::GlobalVariable* weights = unit.getNamedGlobal(module.standalone->weights_symbol());
  if (weights != nullptr && takes_large_section(target, module.weights.bytes()))
    weights->setCodeModel(llvm::CodeModel::Large);
}

}  // namespace ingot
