#include "compiler/emit/weights_object.hpp"

#include <llvm/BinaryFormat/MachO.h>
#include <llvm/BinaryFormat/Magic.h>
#include <llvm/Object/COFF.h>
#include <llvm/Object/ELF.h>

#include <algorithm>
#include <span>

#include "compiler/codegen/objects.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

/// The headers from `offset` on, to be changed where they lie.
template <class Header>
std::span<Header> headers(std::string& file, uint64_t offset, size_t count = 1) {
  invariant(offset + count * sizeof(Header) <= file.size(), "an object file is cut short");
  return {reinterpret_cast<Header*>(&file[offset]), count};
}

template <class Section, class Test>
Section& find_placeholder(std::span<Section> sections, Test is_placeholder) {
  const auto found = std::ranges::find_if(sections, is_placeholder);
  invariant(found != sections.end(), "an object file lacks its placeholder");
  return *found;
}

// Each of these gives the placeholder's offset. None of the sections has relocations.

template <class Elf>
uint64_t grow_elf(std::string& file, uint64_t growth, uint64_t alignment) {
  using Section = Elf::Shdr;
  using Symbol = Elf::Sym;
  auto& header = headers<typename Elf::Ehdr>(file, 0).front();
  const std::span sections = headers<Section>(file, header.e_shoff, header.e_shnum);
  Section& weights = find_placeholder(sections, [](const Section& section) {
    return (section.sh_flags & llvm::ELF::SHF_ALLOC) != 0 && section.sh_size == placeholder_bytes;
  });
  weights.sh_size += growth;
  weights.sh_addralign = alignment;
  for (Section& section : sections) {
    if (section.sh_type == llvm::ELF::SHT_SYMTAB) {
      for (Symbol& symbol : headers<Symbol>(file, section.sh_offset, section.sh_size / sizeof(Symbol))) {
        if (symbol.getType() == llvm::ELF::STT_OBJECT) symbol.st_size += growth;
      }
    }
    if (section.sh_offset > weights.sh_offset) section.sh_offset += growth;
  }
  header.e_shoff += growth;
  return weights.sh_offset;
}

uint64_t grow_coff(std::string& file, uint32_t growth) {
  using Section = llvm::object::coff_section;
  using Symbol = llvm::object::coff_symbol16;
  auto& header = headers<llvm::object::coff_file_header>(file, 0).front();
  const std::span sections = headers<Section>(file, sizeof(header), header.NumberOfSections);
  Section& weights = find_placeholder(sections, [](const Section& section) {
    return (section.Characteristics & llvm::COFF::IMAGE_SCN_CNT_INITIALIZED_DATA) != 0 &&
           section.SizeOfRawData == placeholder_bytes;
  });
  weights.SizeOfRawData += growth;
  for (Section& section : sections) {
    if (section.PointerToRawData > weights.PointerToRawData) section.PointerToRawData += growth;
  }
  // The table starts with two entries for each section, and the second repeats its size.
  const uint64_t entry =
      header.PointerToSymbolTable + (2 * (&weights - sections.data()) + 1) * sizeof(Symbol);
  auto& definition = headers<llvm::object::coff_aux_section_definition>(file, entry).front();
  invariant(definition.Length == placeholder_bytes, "a section's symbol is out of place");
  definition.Length += growth;
  definition.CheckSum = 0;
  header.PointerToSymbolTable += growth;
  return weights.PointerToRawData;
}

uint64_t grow_mach_o(std::string& file, uint32_t growth) {
  namespace mach_o = llvm::MachO;
  const auto& header = headers<mach_o::mach_header_64>(file, 0).front();
  uint64_t start = 0;
  for (uint64_t offset = sizeof(header); offset < sizeof(header) + header.sizeofcmds;) {
    const auto& command = headers<mach_o::load_command>(file, offset).front();
    if (command.cmd == mach_o::LC_SEGMENT_64) {
      auto& segment = headers<mach_o::segment_command_64>(file, offset).front();
      mach_o::section_64& weights = find_placeholder(
          headers<mach_o::section_64>(file, offset + sizeof(segment), segment.nsects).last(1),
          [](const mach_o::section_64& section) { return section.size == placeholder_bytes; });
      weights.size += growth;
      segment.vmsize += growth;
      segment.filesize += growth;
      start = weights.offset;
    } else if (command.cmd == mach_o::LC_SYMTAB) {
      auto& symbols = headers<mach_o::symtab_command>(file, offset).front();
      symbols.symoff += growth;
      symbols.stroff += growth;
    }
    offset += command.cmdsize;
  }
  return start;
}

uint64_t grow(std::string& file, uint64_t growth, uint64_t alignment) {
  switch (llvm::identify_magic(file)) {
    case llvm::file_magic::coff_object: return grow_coff(file, growth);
    case llvm::file_magic::macho_object: return grow_mach_o(file, growth);
    default:
      return file[llvm::ELF::EI_CLASS] == llvm::ELF::ELFCLASS32
                 ? grow_elf<llvm::object::ELF32LE>(file, growth, alignment)
                 : grow_elf<llvm::object::ELF64LE>(file, growth, alignment);
  }
}

}  // namespace

WeightsObject with_room_for(std::string placeholder, int64_t bytes, int64_t alignment) {
  invariant(bytes > 0 && bytes % placeholder_bytes == 0, "the weights would misalign what follows them");
  const uint64_t start = grow(placeholder, bytes - placeholder_bytes, alignment);
  return {placeholder.substr(0, start), placeholder.substr(start + placeholder_bytes)};
}

}  // namespace ingot
