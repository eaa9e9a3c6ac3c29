#include "runtime/plan/shared_library.hpp"

#include <dlfcn.h>
#include <elf.h>
#include <link.h>

#include <bit>
#include <cstring>
#include <filesystem>
#include <span>
#include <vector>

#include "runtime/os/failure.hpp"
#include "runtime/os/features.hpp"
#include "runtime/os/memory.hpp"
#include "runtime/plan/checksum/checksum.hpp"

namespace ingot::runtime {
namespace {

std::string machine_name(uint16_t machine) {
  if (machine == EM_X86_64) return "x86_64";
  if (machine == EM_AARCH64) return "aarch64";
  return concat("ELF machine ", machine);
}

/// The dynamic loader maps segments without looking at the file's size, and touching a page past the end
/// of a file is a bus error.
std::vector<Elf64_Phdr> checked_segments(const File& file) {
  Elf64_Ehdr header{};
  file.read(0, &header, sizeof(header));
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
      header.e_type != ET_DYN || header.e_phentsize != sizeof(Elf64_Phdr)) {
    fail(INGOT_INVALID_ARTIFACT, file.path(), " is not a 64-bit ELF shared library");
  }
  if (header.e_machine != host_elf_machine) {
    fail(INGOT_UNSUPPORTED_MACHINE, file.path(), " was compiled for ", machine_name(header.e_machine),
         ", and this machine is ", host_arch);
  }
  std::vector<Elf64_Phdr> segments(header.e_phnum);
  file.read(header.e_phoff, segments.data(), segments.size() * sizeof(Elf64_Phdr));
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_filesz != 0) file.require_range(segment.p_offset, segment.p_filesz);
  }
  file.require_range(header.e_shoff, uint64_t{header.e_shnum} * header.e_shentsize);
  return segments;
}

/// dlopen returns the library that it has already loaded under a name, even if another file has since taken
/// that name. So spell the file's inode into its path, in binary digits that change nothing: "./" and ".//".
std::string name_unique_to(const File& file) {
  const std::filesystem::path path = std::filesystem::absolute(file.path());
  std::string name = path.parent_path().string() + "/";
  for (uint64_t digits = file.inode(); digits != 0; digits /= 2) name += digits % 2 == 0 ? "./" : ".//";
  return name + path.filename().string();
}

}  // namespace

FileRange weights_segment(const File& library) {
  FileRange last;
  for (const Elf64_Phdr& segment : checked_segments(library)) {
    if (segment.p_type == PT_LOAD) last = {segment.p_offset, segment.p_filesz};
  }
  return last;
}

SharedLibrary::SharedLibrary(const PairPaths& paths, const Checksums* checksums) : handle_(nullptr, dlclose) {
  const std::string& path = paths.library;
  const File file(path);
  checked_segments(file);
  if (checksums != nullptr && !code_matches(file, *checksums)) {
    fail(INGOT_INVALID_ARTIFACT, paths.graph, " and ", path,
         " do not match: the library's code has the wrong checksum, so it is damaged or stripped, or they "
         "come from different compiles; copy or compile the model again");
  }
  const std::string name = name_unique_to(file);
  handle_.reset(dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL));
  if (!handle_) {
    std::string_view reason = dlerror();
    if (reason.starts_with(name + ": ")) reason.remove_prefix(name.size() + 2);
    fail(INGOT_INVALID_ARTIFACT, "cannot load ", path, ": ", reason);
  }
  table_ = static_cast<const IngotLibrary*>(dlsym(handle_.get(), INGOT_LIBRARY_SYMBOL));
  if (table_ == nullptr) fail(INGOT_INVALID_ARTIFACT, path, " is not a library that Ingot compiled");
  if (table_->version != INGOT_LIBRARY_VERSION) {
    fail(INGOT_INVALID_ARTIFACT, path, " has library version ", table_->version,
         ", and this runtime reads version ", INGOT_LIBRARY_VERSION);
  }
}

void SharedLibrary::prefault() const {
  link_map* own = nullptr;
  if (dlinfo(handle_.get(), RTLD_DI_LINKMAP, static_cast<void*>(&own)) != 0)
    fail(INGOT_INTERNAL_ERROR, "cannot find the library's pages: ", dlerror());
  const auto read_pages = [](dl_phdr_info* object, size_t /*size*/, void* wanted) {
    if (object->dlpi_addr != static_cast<link_map*>(wanted)->l_addr) return 0;
    for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      if (segment.p_type != PT_LOAD || (segment.p_flags & PF_R) == 0) continue;
      const uintptr_t start = object->dlpi_addr + segment.p_vaddr;
      for (uintptr_t page = start & -least_page_bytes; page < start + segment.p_memsz;
           page += least_page_bytes)
        static_cast<void>(*std::bit_cast<const volatile char*>(page));
    }
    return 1;
  };
  dl_iterate_phdr(read_pages, own);
}

}  // namespace ingot::runtime
