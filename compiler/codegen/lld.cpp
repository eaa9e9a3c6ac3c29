#include "compiler/codegen/lld.hpp"

#include <lld/Common/Driver.h>
#include <llvm/Support/CrashRecoveryContext.h>
#include <llvm/Support/ErrorHandling.h>
#include <llvm/Support/Process.h>

#include <cstdlib>

#include "compiler/support/error.hpp"

LLD_HAS_DRIVER(elf)
LLD_HAS_DRIVER(wasm)

namespace ingot {

void run_lld(const std::vector<std::string>& command) {
  std::vector<const char*> argv;
  for (const std::string& word : command) argv.push_back(word.c_str());
  argv.push_back("--threads=1");
  std::string messages;
  llvm::raw_string_ostream stream(messages);

  // LLD would end the process on a fatal error, and LLVM on a failed write.
  const auto leave = [](void* messages, const char* reason, bool) {
    static_cast<std::string*>(messages)->append(reason).append(" (the linker works in TMPDIR)");
    llvm::sys::Process::Exit(EXIT_FAILURE);
  };
  const llvm::ScopedFatalErrorHandler handler(leave, &messages);
  llvm::CrashRecoveryContext::Enable();  // an exit then returns from lldMain
  const int status =
      lld::lldMain(argv, stream, stream, {{lld::Gnu, &lld::elf::link}, {lld::Wasm, &lld::wasm::link}})
          .retCode;
  llvm::CrashRecoveryContext::Disable();
  if (status == EXIT_FAILURE) refuse("cannot link: {}", messages);
  invariant(status == EXIT_SUCCESS, "the linker crashed");
}

}  // namespace ingot
