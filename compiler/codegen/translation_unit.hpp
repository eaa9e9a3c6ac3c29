// One LLVM module, on its way to being machine code for a CPU or a GPU.
#pragma once

#include <llvm/IR/Module.h>
#include <llvm/Target/TargetMachine.h>

namespace ingot {

class TranslationUnit {
 public:
  TranslationUnit(const std::string& triple, const std::string& cpu, const std::string& features,
                  bool optimizes);

  llvm::Module& module() { return module_; }
  /// Verifies the module, and optimizes it if it was made for that. If `text` is not null, it gets the
  /// result.
  void finish(std::string* text);
  /// An object file or assembly text. It spoils `module`, which is this one or a copy.
  std::string machine_code(llvm::Module& module, llvm::CodeGenFileType type);

 private:
  llvm::LLVMContext context_;
  llvm::Module module_{"ingot", context_};
  std::unique_ptr<llvm::TargetMachine> machine_;
};

}  // namespace ingot
