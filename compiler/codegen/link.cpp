#include "compiler/codegen/objects.hpp"

#include <dlfcn.h>
#include <ingot/library.h>
#include <llvm/BinaryFormat/Magic.h>
#include <llvm/Object/ELF.h>

#include <filesystem>
#include <optional>
#include <string_view>

#include "compiler/codegen/lld.hpp"
#include "compiler/codegen/text_library.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/files.hpp"
#include "compiler/support/temporary.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

void link_shared(std::vector<std::string> arguments) {
  // LLD 19 keeps its pointer to this symbol from one link to the next, and writes through it, unless each
  // link defines it anew. The objects of a C compiler may refer to it.
  arguments.insert(arguments.begin(),
                   {"ld.lld", "-shared", "--no-mmap-output-file", "--undefined=_GLOBAL_OFFSET_TABLE_"});
  run_lld(arguments);
}

/// The linker would take a shared library as a dependency, and anything else as a script.
void require_object_or_archive(const std::string& path) {
  const std::string content = read_file(path);
  if (llvm::identify_magic(content) == llvm::file_magic::elf_relocatable || content.starts_with("!<arch>\n"))
    return;
  throw Error(fmt::format("cannot link {}: it is neither an object file nor an archive", path),
              "make one with `cc -c -fPIC`, or give a shared library to `ingot run --library`");
}

/// This machine's libraries stand in for the target's. A search of `needed` takes in those that it depends
/// on.
void require_self_contained(const std::string& library, const std::string& needed) {
  const std::unique_ptr<void, int (*)(void*)> system(dlopen(needed.c_str(), RTLD_LAZY), dlclose);
  invariant(system != nullptr, "there is no " + needed);
  std::vector<std::string> missing;
  const auto elf = llvm::cantFail(llvm::object::ELF64LEFile::create(library));
  for (const auto& section : llvm::cantFail(elf.sections())) {
    if (section.sh_type != llvm::ELF::SHT_DYNSYM) continue;
    const llvm::StringRef names = llvm::cantFail(elf.getStringTableForSymtab(section));
    for (const auto& symbol : llvm::cantFail(elf.symbols(&section))) {
      if (symbol.isDefined() || symbol.getBinding() != llvm::ELF::STB_GLOBAL) continue;
      const std::string name = llvm::cantFail(symbol.getName(names)).str();
      if (name == "__stack_chk_guard") continue;  // only AArch64 has that
      if (dlsym(system.get(), name.c_str()) == nullptr) missing.push_back(name);
    }
  }
  if (missing.empty()) return;
  throw Error("the linked files need symbols that libc and libm lack: " + join(missing, ", "),
              "--link the files that define them too, or register the functions with the runtime instead");
}

}  // namespace

std::string link_library(const Module& module, const std::vector<std::string>& objects,
                         int64_t weights_alignment, const std::vector<std::string>& link_files) {
  const TemporaryFolder folder;  // LLD reads and writes only files
  // LLD always writes a .comment, and puts it after all that is loaded.
  const std::string script =
      fmt::format("SECTIONS {{ {1} : ALIGN({0}) {{ *({1}) }} }} INSERT BEFORE .comment;", weights_alignment,
                  weights_section);
  const std::string output = folder.path_of("model.so");
  std::vector<std::string> arguments{
      "-o", output, "-z", "now", "-z", "noexecstack", "-Bsymbolic", "-T", folder.write("layout.ld", script)};
  for (size_t i = 0; i < objects.size(); ++i) {
    arguments.push_back(folder.write(fmt::format("{}.o", i), objects[i]));
  }
  for (const std::string& path : link_files) {
    require_object_or_archive(path);
    arguments.push_back(std::filesystem::absolute(path));
  }
  std::vector<std::string> needed{"libm.so.6", "libc.so.6"};  // the first depends on the rest
  if (const std::optional<std::string_view> archive = text_library_for(module)) {
    arguments.insert(arguments.end(), {folder.write("text.a", *archive), "--eh-frame-hdr"});
    needed.insert(needed.begin(), {"libstdc++.so.6", "libgcc_s.so.1"});
  }
  // The weak references of the table take nothing from an archive, and --undefined would make them strong.
  for (const std::string& function : module.functions) arguments.push_back("--undefined-glob=" + function);
  arguments.push_back("--version-script=" +
                      folder.write("exports.map", "{ global: " INGOT_LIBRARY_SYMBOL "; local: *; };"));

  // Empty stand-ins record the dependencies, so the target's own libraries need not be here.
  const std::string nothing = folder.write("empty.o", empty_object(module.targets.front()));
  for (const std::string& name : needed) {
    link_shared({"-soname", name, "-o", folder.path_of(name), nothing});
    arguments.push_back(folder.path_of(name));
  }
  link_shared(arguments);
  std::string library = read_file(output);
  if (!link_files.empty()) require_self_contained(library, needed.front());
  return library;
}

}  // namespace ingot
