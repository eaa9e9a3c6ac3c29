#include "compiler/artifact/library_file.hpp"

#include <elf.h>
#include <ingot/library.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "compiler/codegen/objects.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

template <class Header>
Header header_at(const std::string& elf, uint64_t offset) {
  Header header{};
  std::memcpy(&header, &elf.at(offset), sizeof header);
  return header;
}

template <class Header, class Change>
void change_header(std::string& elf, uint64_t offset, Change change) {
  auto header = header_at<Header>(elf, offset);
  change(header);
  std::memcpy(&elf[offset], &header, sizeof header);
}

/// Where the section's header is in the file.
uint64_t find_section(const std::string& elf, std::string_view name) {
  const auto file = header_at<Elf64_Ehdr>(elf, 0);
  const auto position = [&](uint64_t section) { return file.e_shoff + section * sizeof(Elf64_Shdr); };
  const uint64_t names = header_at<Elf64_Shdr>(elf, position(file.e_shstrndx)).sh_offset;
  for (uint64_t section = 0; section < file.e_shnum; ++section) {
    if (&elf[names + header_at<Elf64_Shdr>(elf, position(section)).sh_name] == name) return position(section);
  }
  bug("the linker dropped a section");
}

/// Points the placeholder's section and segment at the real weights.
void move_weights(std::string& elf, uint64_t offset, uint64_t bytes, uint64_t alignment) {
  uint64_t address = 0;
  change_header<Elf64_Shdr>(elf, find_section(elf, weights_section), [&](Elf64_Shdr& section) {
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

/// Not cryptographic: it only has to tell the results of two compiles apart.
uint64_t digest_of(std::span<const std::byte> bytes, uint64_t digest) {
  for (size_t i = 0; i < bytes.size(); i += sizeof digest) {
    uint64_t word = 0;
    if (bytes.size() - i >= sizeof word) {
      std::memcpy(&word, &bytes[i], sizeof word);
    } else {
      std::memcpy(&word, &bytes[i], bytes.size() - i);
    }
    digest = (digest ^ word) * 0x9e3779b97f4a7c15;
    digest ^= digest >> 32U;
  }
  return digest;
}

constexpr int64_t largest_page = 64 << 10;
constexpr int64_t huge_page = 2 << 20;

}  // namespace

int64_t weights_alignment(int64_t bytes) { return bytes >= 2 * huge_page ? huge_page : largest_page; }

uint64_t write_library(PendingFile& file, std::string linked, const Weights& weights) {
  const int64_t alignment = weights_alignment(weights.bytes());
  const int64_t start = round_up(std::ssize(linked), alignment);
  move_weights(linked, start, std::max<int64_t>(weights.bytes(), 1), alignment);
  uint64_t digest = digest_of(std::as_bytes(std::span(linked)), 0);
  linked.resize(weights.bytes() == 0 ? start + 1 : start);
  file.append(linked);

  // Linux caches and maps a file in pieces as large as those that it was written in. Huge pages speed up
  // packed
  // weights, but would bring all of an embedding table into a process that looks up a few rows.
  std::vector<std::byte> page;
  const auto page_size = [&]() -> size_t {
    const bool is_huge =
        file.size() % huge_page == 0 && std::cmp_greater_equal(file.size(), start + weights.unpacked_bytes());
    return is_huge ? huge_page : largest_page;
  };
  const auto flush = [&] {
    digest = digest_of(page, digest);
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
  return digest;
}

void set_graph_hash(PendingFile& file, const std::string& linked, uint64_t hash) {
  const auto data = header_at<Elf64_Shdr>(linked, find_section(linked, ".data"));
  invariant(data.sh_size >= sizeof(IngotLibrary), "the table does not start the library's data");
  file.write_at(data.sh_offset + offsetof(IngotLibrary, graph_hash), std::as_bytes(std::span(&hash, 1)));
}

}  // namespace ingot
