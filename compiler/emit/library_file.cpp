#include "compiler/emit/library_file.hpp"

#include <ingot/library.h>
#include <llvm/Object/ELF.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <utility>

#include "compiler/codegen/objects.hpp"
#include "compiler/ir/expr/scalar.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

using llvm::cantFail;
using Elf = llvm::object::ELF64LEFile;
using Section = Elf::Elf_Shdr;

/// LLVM's reader points into the library's own bytes, so its headers can be changed where they lie.
template <class Header>
Header& writable(const Header& header) {
  return const_cast<Header&>(header);
}

/// Null if there is none. The file's table of sections must be whole.
const Section* find_section(const Elf& elf, llvm::StringRef name) {
  for (const Section& section : cantFail(elf.sections())) {
    if (llvm::expectedToOptional(elf.getSectionName(section)) == name) return &section;
  }
  return nullptr;
}

const Section& required_section(const Elf& elf, llvm::StringRef name) {
  const Section* section = find_section(elf, name);
  invariant(section != nullptr, "the linker dropped a section");
  return *section;
}

/// Points the placeholder's section and segment at the real weights.
void move_weights(std::string& library, uint64_t offset, uint64_t bytes, uint64_t alignment) {
  const Elf elf = cantFail(Elf::create(library));
  Section& section = writable(required_section(elf, weights_section));
  section.sh_offset = offset;
  section.sh_size = bytes;
  Elf::Elf_Phdr* last = nullptr;
  for (const Elf::Elf_Phdr& segment : cantFail(elf.program_headers())) {
    if (segment.p_type == llvm::ELF::PT_LOAD) last = &writable(segment);
  }
  invariant(last != nullptr && last->p_vaddr == section.sh_addr, "the weights are not the last segment");
  last->p_offset = offset;
  last->p_filesz = bytes;
  last->p_memsz = bytes;
  last->p_align = alignment;
}

/// The sections that are not loaded follow the placeholder, behind up to a huge page of padding that each
/// load would have to check. Moves them up to the code.
void close_gap(std::string& library) {
  const Elf elf = cantFail(Elf::create(library));
  const llvm::ArrayRef<Section> sections = cantFail(elf.sections());
  const uint64_t placeholder = required_section(elf, weights_section).sh_offset;
  uint64_t code_end = 0;
  for (const Section& section : sections) {
    if (section.sh_offset < placeholder && section.sh_type != llvm::ELF::SHT_NOBITS)
      code_end = std::max(code_end, section.sh_offset + section.sh_size);
  }
  // It is whole pages, so that every section keeps its alignment.
  const uint64_t gap = placeholder - llvm::alignTo(code_end, 4096);
  for (const Section& section : sections) {
    if (section.sh_offset >= placeholder) writable(section).sh_offset -= gap;
  }
  writable(elf.getHeader()).e_shoff -= gap;
  library.erase(placeholder - gap, gap);
}

uint64_t graph_hash_offset(const std::string& library) {
  const Elf elf = cantFail(Elf::create(library));
  const Section& data = required_section(elf, ".data");
  invariant(data.sh_size >= sizeof(IngotLibrary), "the table does not start the library's data");
  return data.sh_offset + offsetof(IngotLibrary, graph_hash);
}

/// What the blocks from `offset` on add to the checksum of their part of the library.
uint64_t checksum_of(std::span<const std::byte> blocks, uint64_t offset) {
  uint64_t sum = 0;
  for (size_t start = 0; start < blocks.size(); start += INGOT_CHECKSUM_BLOCK_BYTES) {
    const size_t bytes = std::min<size_t>(INGOT_CHECKSUM_BLOCK_BYTES, blocks.size() - start);
    const uint64_t block = (offset + start) / INGOT_CHECKSUM_BLOCK_BYTES;
    sum += (2 * block + 1) * XXH3_64bits(&blocks[start], bytes);
  }
  return sum;
}

constexpr int64_t largest_page = 64 << 10;
constexpr int64_t huge_page = 2 << 20;
static_assert(largest_page % INGOT_CHECKSUM_BLOCK_BYTES == 0, "pages are summed one by one");

}  // namespace

int64_t weights_alignment(int64_t bytes) { return bytes >= 2 * huge_page ? huge_page : largest_page; }

runtime::Checksums write_library(PendingFile& file, std::string linked, const Weights& weights) {
  close_gap(linked);
  const int64_t alignment = weights_alignment(weights.bytes());
  const int64_t start = round_up(std::ssize(linked), alignment);
  move_weights(linked, start, std::max<int64_t>(weights.bytes(), 1), alignment);
  linked.resize(weights.bytes() == 0 ? start + 1 : start);
  file.append(linked);
  runtime::Checksums checksums{.code = checksum_of(std::as_bytes(std::span(linked)), 0),
                               .code_bytes = linked.size(),
                               .graph_hash_offset = graph_hash_offset(linked),
                               .unpacked_bytes = static_cast<size_t>(weights.unpacked_bytes())};

  // Linux caches and maps a file in pieces as large as those that it was written in. Huge pages speed up
  // packed weights, but would bring all of an embedding table into a process that looks up a few rows.
  std::vector<std::byte> page;
  const auto page_size = [&]() -> size_t {
    const bool is_huge =
        file.size() % huge_page == 0 && std::cmp_greater_equal(file.size(), start + weights.unpacked_bytes());
    return is_huge ? huge_page : largest_page;
  };
  const auto flush = [&] {
    checksums.weights += checksum_of(page, file.size() - start);
    file.append(page);
    page.clear();
  };
  weights.write([&](std::span<const std::byte> bytes) {
    while (!bytes.empty()) {
      const auto piece = bytes.first(std::min(bytes.size(), page_size() - page.size()));
      page.insert(page.end(), piece.begin(), piece.end());
      bytes = bytes.subspan(piece.size());
      if (page.size() == page_size()) flush();
    }
  });
  flush();
  return checksums;
}

bool is_compiled_library(std::string_view content) {
  using namespace std::string_view_literals;
  const std::optional<Elf> elf = llvm::expectedToOptional(Elf::create(content));
  if (!elf || !elf->getHeader().checkMagic()) return false;
  if (llvm::expectedToOptional(elf->sections())) return find_section(*elf, weights_section) != nullptr;
  // The runtime's own library holds this name too, so it counts only where the sections are cut off.
  return content.find("\0" INGOT_LIBRARY_SYMBOL "\0"sv) != std::string_view::npos;
}

}  // namespace ingot
