#include "compiler/codegen/text_library.hpp"

#include <ingot/library.h>
#include <llvm/TargetParser/Host.h>
#include <llvm/TargetParser/Triple.h>

#include <cstdint>
#include <string>

#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

// From ingot_embed.
extern "C" const char ingot_text_archive[];
extern "C" const uint64_t ingot_text_archive_bytes;

namespace ingot {
namespace {

/// Null if there is none.
const runtime::External* first_text_call(const Module& module) {
  for (const Module::Entry& entry : module.entries) {
    for (const runtime::External& call : entry.plans.front().externals) {
      if (module.functions[call.function].starts_with(INGOT_TEXT_PREFIX)) return &call;
    }
  }
  return nullptr;
}

}  // namespace

std::optional<std::string_view> text_library_for(const Module& module) {
  const runtime::External* call = first_text_call(module);
  if (call == nullptr) return std::nullopt;
  const std::string own = llvm::Triple(llvm::sys::getProcessTriple()).getArchName().str();
  if (const std::string& wanted = module.targets.front().arch; wanted != own) {
    throw Error(fmt::format("node {} works on text, and this compiler has the code for that only for {}",
                            in_quotes(call->node), own),
                fmt::format("compile the model with an Ingot that is built for {}", wanted));
  }
  return std::string_view(ingot_text_archive, ingot_text_archive_bytes);
}

}  // namespace ingot
