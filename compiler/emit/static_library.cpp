#include <llvm/IR/Constants.h>
#include <llvm/Object/ArchiveWriter.h>

#include "compiler/codegen/objects.hpp"
#include "compiler/codegen/translation_unit.hpp"
#include "compiler/emit/c_header.hpp"
#include "compiler/emit/commit.hpp"
#include "compiler/emit/formats.hpp"

namespace ingot {

std::vector<Destination> claim_static(OutputFiles& outputs, const std::string& prefix) {
  const auto is_archive = [](std::string_view content) { return content.starts_with("!<arch>\n"); };
  return {outputs.claim(prefix + ".a", {"a compiled model's archive", is_archive}),
          outputs.claim(prefix + ".h", {"a compiled model's header", is_c_header})};
}

void emit_static(const Module& module, const Objects& objects, std::span<const Destination> files,
                 const EmitOptions& options) {
  std::string weights;
  module.weights.write([&](std::span<const std::byte> bytes) {
    weights.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  });
  TranslationUnit unit(module.targets[0].triple, "", "", false);
  llvm::Constant* data = llvm::ConstantDataArray::getString(unit.module().getContext(), weights);
  auto* global =
      new llvm::GlobalVariable(unit.module(), data->getType(), true, llvm::GlobalValue::ExternalLinkage, data,
                               module.standalone->weights_symbol());
  global->setAlignment(llvm::Align(64));
  std::vector<std::string> contents = objects.files;
  contents.push_back(unit.machine_code(unit.module(), llvm::CodeGenFileType::ObjectFile));
  std::vector<llvm::NewArchiveMember> members;
  for (const std::string& content : contents) members.emplace_back(llvm::MemoryBufferRef(content, "model.o"));
  PendingFile archive(files[0], !options.is_transient);
  PendingFile header(files[1], !options.is_transient);
  archive.append(std::string_view(
      llvm::cantFail(llvm::writeArchiveToBuffer(members, llvm::SymtabWritingMode::NormalSymtab,
                                                llvm::object::Archive::K_GNU, true, false))
          ->getBuffer()));
  header.append(c_header(module));
  commit_both(archive, header);
}

}  // namespace ingot
