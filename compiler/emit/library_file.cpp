#include "compiler/emit/library_file.hpp"

#include <elf.h>
#include <ingot/library.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "compiler/codegen/objects.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

/// What lies past the end of the file reads as zeros.
template <class Header>
Header header_at(std::string_view elf, uint64_t offset) {
  Header header{};
  if (offset < elf.size()) elf.copy(reinterpret_cast<char*>(&header), sizeof header, offset);
  return header;
}

template <class Header, class Change>
void change_header(std::string& elf, uint64_t offset, Change change) {
  auto header = header_at<Header>(elf, offset);
  change(header);
  std::memcpy(&elf[offset], &header, sizeof header);
}

uint64_t section_position(const Elf64_Ehdr& file, uint64_t section) {
  return file.e_shoff + section * sizeof(Elf64_Shdr);
}

/// Where the section's header is in the file.
std::optional<uint64_t> find_section(std::string_view elf, std::string_view name) {
  const auto file = header_at<Elf64_Ehdr>(elf, 0);
  const uint64_t names = header_at<Elf64_Shdr>(elf, section_position(file, file.e_shstrndx)).sh_offset;
  const std::string terminated = std::string(name) + '\0';
  for (uint64_t section = 0; section < file.e_shnum; ++section) {
    const uint64_t start = names + header_at<Elf64_Shdr>(elf, section_position(file, section)).sh_name;
    if (start < elf.size() && elf.substr(start).starts_with(terminated))
      return section_position(file, section);
  }
  return std::nullopt;
}

uint64_t required_section(std::string_view elf, std::string_view name) {
  if (const auto position = find_section(elf, name)) return *position;
  bug("the linker dropped a section");
}

/// Points the placeholder's section and segment at the real weights.
void move_weights(std::string& elf, uint64_t offset, uint64_t bytes, uint64_t alignment) {
  uint64_t address = 0;
  change_header<Elf64_Shdr>(elf, required_section(elf, weights_section), [&](Elf64_Shdr& section) {
    address = section.sh_addr;
    section.sh_offset = offset;
    section.sh_size = bytes;
  });
  const auto file = header_at<Elf64_Ehdr>(elf, 0);
  uint64_t last_address = 0;
  for (uint64_t i = 0; i < file.e_phnum; ++i) {
    change_header<Elf64_Phdr>(elf, file.e_phoff + i * sizeof(Elf64_Phdr), [&](Elf64_Phdr& segment) {
      if (segment.p_type != PT_LOAD) return;
      last_address = segment.p_vaddr;
      if (segment.p_vaddr != address) return;
      segment.p_offset = offset;
      segment.p_filesz = segment.p_memsz = bytes;
      segment.p_align = alignment;
    });
  }
  invariant(last_address == address, "the weights are not the last segment");
}

/// The sections that are not loaded follow the placeholder, behind up to a huge page of padding that each
/// load would have to check. Moves them up to the code.
void close_gap(std::string& elf) {
  const auto file = header_at<Elf64_Ehdr>(elf, 0);
  const uint64_t placeholder = header_at<Elf64_Shdr>(elf, required_section(elf, weights_section)).sh_offset;
  uint64_t code_end = 0;
  for (uint64_t i = 0; i < file.e_shnum; ++i) {
    const auto section = header_at<Elf64_Shdr>(elf, section_position(file, i));
    if (section.sh_offset < placeholder && section.sh_type != SHT_NOBITS)
      code_end = std::max(code_end, section.sh_offset + section.sh_size);
  }
  // It is whole pages, so that every section keeps its alignment.
  const uint64_t gap = placeholder - round_up(static_cast<int64_t>(code_end), 4096);
  for (uint64_t i = 0; i < file.e_shnum; ++i) {
    change_header<Elf64_Shdr>(elf, section_position(file, i), [&](Elf64_Shdr& section) {
      if (section.sh_offset >= placeholder) section.sh_offset -= gap;
    });
  }
  change_header<Elf64_Ehdr>(elf, 0, [&](Elf64_Ehdr& header) { header.e_shoff -= gap; });
  elf.erase(placeholder - gap, gap);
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

LibraryChecksums write_library(PendingFile& file, std::string linked, const Weights& weights) {
  close_gap(linked);
  const int64_t alignment = weights_alignment(weights.bytes());
  const int64_t start = round_up(std::ssize(linked), alignment);
  move_weights(linked, start, std::max<int64_t>(weights.bytes(), 1), alignment);
  linked.resize(weights.bytes() == 0 ? start + 1 : start);
  file.append(linked);
  LibraryChecksums checksums{.code = checksum_of(std::as_bytes(std::span(linked)), 0),
                             .code_bytes = linked.size()};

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

uint64_t graph_hash_offset(std::string_view linked) {
  const auto data = header_at<Elf64_Shdr>(linked, required_section(linked, ".data"));
  invariant(data.sh_size >= sizeof(IngotLibrary), "the table does not start the library's data");
  return data.sh_offset + offsetof(IngotLibrary, graph_hash);
}

bool is_compiled_library(std::string_view content) {
  using namespace std::string_view_literals;
  if (!content.starts_with(ELFMAG)) return false;
  if (find_section(content, weights_section)) return true;
  // The runtime's own library holds this name too, so it counts only where the sections are cut off.
  const auto file = header_at<Elf64_Ehdr>(content, 0);
  return section_position(file, file.e_shnum) > content.size() &&
         content.find("\0" INGOT_LIBRARY_SYMBOL "\0"sv) != std::string_view::npos;
}

}  // namespace ingot
