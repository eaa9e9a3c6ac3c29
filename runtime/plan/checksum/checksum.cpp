#include "runtime/plan/checksum/checksum.hpp"

#include <ingot/library.h>

#include <algorithm>
#include <array>

#include "runtime/os/memory.hpp"
#include "runtime/plan/checksum/xxh3.hpp"

namespace ingot::runtime {
namespace {

constexpr size_t block_bytes = INGOT_CHECKSUM_BLOCK_BYTES;

std::span<const std::byte> block_at(std::span<const std::byte> blocks, size_t start) {
  return blocks.subspan(start, std::min(block_bytes, blocks.size() - start));
}

}  // namespace

uint64_t checksum_of(std::span<const std::byte> blocks, size_t offset) {
  constexpr size_t streams = 4;  // a core reads several from memory faster than one
  const size_t stream_bytes = round_up(blocks.size(), streams * block_bytes) / streams;
  uint64_t sum = 0;
  for (size_t step = 0; step < stream_bytes; step += block_bytes) {
    for (size_t start = step; start < blocks.size(); start += stream_bytes) {
      const std::span block = block_at(blocks, start);
      sum += ((2 * ((offset + start) / block_bytes)) + 1) * xxh3(block.data(), block.size());
    }
  }
  return sum;
}

bool code_matches(const File& library, const Checksums& checksums) {
  const size_t hash_offset = checksums.graph_hash_offset;
  if (checksums.code_bytes > library.size() || hash_offset >= checksums.code_bytes) return false;
  const Mapping mapping = library.map(checksums.code_bytes);
  const std::span code(mapping.get(), checksums.code_bytes);

  // The graph's hash depends on the checksum, so it counts as zeros.
  const size_t start = hash_offset - (hash_offset % block_bytes);
  const std::span block = block_at(code, start);
  std::array<std::byte, block_bytes + sizeof(uint64_t)> blanked{};
  std::ranges::copy(block, blanked.begin());
  std::fill_n(&blanked[hash_offset - start], sizeof(uint64_t), std::byte{0});
  const uint64_t other_blocks = checksum_of(code, 0) - checksum_of(block, start);
  return other_blocks + checksum_of({blanked.data(), block.size()}, start) == checksums.code;
}

}  // namespace ingot::runtime
