#include "compiler/codegen/linked_files.hpp"

#include <dlfcn.h>
#include <elf.h>

#include <cstring>
#include <memory>
#include <vector>

#include "compiler/support/error.hpp"
#include "compiler/support/files.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

template <class Entry>
Entry entry_at(const std::string& elf, uint64_t table, uint64_t index = 0) {
  Entry entry{};
  std::memcpy(&entry, &elf.at(table + index * sizeof entry), sizeof entry);
  return entry;
}

std::vector<std::string> needed_symbols(const std::string& elf) {
  std::vector<std::string> names;
  const auto file = entry_at<Elf64_Ehdr>(elf, 0);
  for (uint64_t index = 0; index < file.e_shnum; ++index) {
    const auto section = entry_at<Elf64_Shdr>(elf, file.e_shoff, index);
    if (section.sh_type != SHT_DYNSYM) continue;
    const uint64_t text = entry_at<Elf64_Shdr>(elf, file.e_shoff, section.sh_link).sh_offset;
    for (uint64_t number = 1; number < section.sh_size / sizeof(Elf64_Sym); ++number) {
      const auto symbol = entry_at<Elf64_Sym>(elf, section.sh_offset, number);
      if (symbol.st_shndx == SHN_UNDEF && ELF64_ST_BIND(symbol.st_info) != STB_WEAK) {
        names.emplace_back(&elf.at(text + symbol.st_name));
      }
    }
  }
  return names;
}

}  // namespace

void require_object_or_archive(const std::string& path) {
  const std::string content = read_file(path);
  const bool is_object = content.size() >= sizeof(Elf64_Ehdr) && content.starts_with(ELFMAG) &&
                         entry_at<Elf64_Ehdr>(content, 0).e_type == ET_REL;
  if (is_object || content.starts_with("!<arch>\n")) return;
  throw Error(fmt::format("cannot link {}: it is neither an object file nor an archive", path),
              "make one with `cc -c -fPIC`, or give a shared library to `ingot run --library`");
}

void require_self_contained(const std::string& library) {
  // A search of libm takes in libc, on which it depends.
  const std::unique_ptr<void, int (*)(void*)> libm(dlopen("libm.so.6", RTLD_LAZY), dlclose);
  invariant(libm != nullptr, "there is no libm");
  std::vector<std::string> missing = needed_symbols(library);
  std::erase_if(missing, [&](const std::string& name) {
    return name == "__stack_chk_guard" ||
           dlsym(libm.get(), name.c_str()) != nullptr;  // only AArch64 has that
  });
  if (missing.empty()) return;
  throw Error("the linked files need symbols that libc and libm lack: " + join(missing, ", "),
              "--link the files that define them too, or register the functions with the runtime instead");
}

}  // namespace ingot
