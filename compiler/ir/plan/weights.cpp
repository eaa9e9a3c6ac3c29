#include "compiler/ir/plan/weights.hpp"

#include <ingot/library.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>
#include <utility>

#include "compiler/ir/expr/scalar.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

int64_t padded(int64_t bytes) { return round_up(bytes, int64_t{INGOT_BUFFER_ALIGNMENT}); }

std::string start_of(const Weights::Source& source) {
  constexpr size_t most_bytes = 256;
  struct Enough {};  // a source has no other way to stop
  std::string start;
  try {
    source([&](std::span<const std::byte> piece) {
      start.append(reinterpret_cast<const char*>(piece.data()),
                   std::min(piece.size(), most_bytes - start.size()));
      if (start.size() == most_bytes) throw Enough();
    });
  } catch (const Enough&) {
  }
  return start;
}

std::pair<uint64_t, uint64_t> digest_of(const Weights::Source& source) {
  XXH3_state_t state{};
  XXH3_128bits_reset(&state);
  source([&](std::span<const std::byte> piece) { XXH3_128bits_update(&state, piece.data(), piece.size()); });
  const XXH128_hash_t digest = XXH3_128bits_digest(&state);
  return {digest.high64, digest.low64};
}

}  // namespace

int64_t Weights::add(int64_t bytes, const Source& source) {
  // Packing is a large share of a compile, so only parts that start alike are packed whole to be compared.
  const Part part{bytes_, bytes, source};
  if (const auto [alike, is_first] = by_start_.try_emplace({bytes, start_of(source)}, part); !is_first) {
    if (const auto first = std::exchange(alike->second, std::nullopt))
      by_digest_[digest_of(first->source)] = first->offset;
    const auto [equal, is_new] = by_digest_.try_emplace(digest_of(source), part.offset);
    if (!is_new) return equal->second;
  }
  parts_.push_back(part);
  return std::exchange(bytes_, bytes_ + padded(bytes));
}

void Weights::write(const Sink& sink) const {
  constexpr std::array<std::byte, INGOT_BUFFER_ALIGNMENT> zeros{};
  for (const auto& [offset, bytes, source] : parts_) {
    int64_t written = 0;
    source([&](std::span<const std::byte> piece) {
      written += std::ssize(piece);
      sink(piece);
    });
    invariant(written == bytes, "packed weights are not the size that was announced");
    sink(std::span(zeros).first(padded(written) - written));
  }
}

void Weights::write_in_blocks(const Sink& sink) const {
  constexpr size_t block_bytes = 1 << 20;
  std::vector<std::byte> block;
  write([&](std::span<const std::byte> piece) {
    if (block.size() + piece.size() <= block_bytes) {
      block.insert(block.end(), piece.begin(), piece.end());
      return;
    }
    sink(block);
    sink(piece);
    block.clear();
  });
  sink(block);
}

}  // namespace ingot
