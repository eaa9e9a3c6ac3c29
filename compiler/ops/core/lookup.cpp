#include "compiler/ops/core/lookup.hpp"

#include <algorithm>
#include <bit>
#include <optional>

#include "compiler/ops/core/formula.hpp"
#include "compiler/ops/core/random.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

using Keys = std::span<const int64_t>;

/// A table of positions in which each slot says that its key is missing.
Tensor empty_table(uint64_t slots, Keys keys) {
  const Tensor table(DType::int32, {static_cast<int64_t>(slots)});
  std::ranges::fill(table.elements<int32_t>(), static_cast<int32_t>(keys.size()));
  return table;
}

/// For keys that lie close together, as the numbers of strings do: a slot for each value from `lowest` on.
Value positions_by_offset(Value x, Keys keys, uint64_t lowest, uint64_t slots) {
  const Tensor table = empty_table(slots + 1, keys);  // the last slot is for all other values
  for (int32_t position = 0; const uint64_t key : keys) table.elements<int32_t>()[key - lowest] = position++;
  const Value positions = x.builder().constant(table);
  return compute(x.builder(), x.shape(), [&](const Exprs& i) {
    return positions(cast(DType::index, min(cast(DType::uint64, x(i)) - lowest, slots)));
  });
}

/// Cuckoo hashing: each key lies in one of two slots, and a newcomer moves the one in its way to its other.
struct CuckooHash {
  uint64_t mask;
  uint64_t salt;

  template <class Word>
  [[nodiscard]] std::pair<Word, Word> slots_of(Word key) const {
    const Word hash = scrambled(key ^ salt);
    return {hash & mask, (hash >> 32U) & mask};
  }

  /// Gives nothing in the rare case that the keys cannot all be placed with this salt.
  [[nodiscard]] std::optional<Tensor> place(Keys keys) const {
    constexpr int most_moves = 500;
    Tensor table = empty_table(mask + 1, keys);
    const std::span slots = table.elements<int32_t>();
    const auto none = static_cast<int32_t>(keys.size());
    for (int32_t position = none - 1; position >= 0; --position) {
      auto [slot, other] = slots_of<uint64_t>(keys[position]);
      const auto holds_key = [&](uint64_t at) {
        return slots[at] != none && keys[slots[at]] == keys[position];
      };
      if (holds_key(slot) || holds_key(other)) continue;
      int32_t homeless = std::exchange(slots[slot], position);
      for (int moves = 0; homeless != none; ++moves) {
        if (moves == most_moves) return std::nullopt;
        const auto [first, second] = slots_of<uint64_t>(keys[homeless]);
        slot = slot == first ? second : first;
        std::swap(homeless, slots[slot]);
      }
    }
    return table;
  }
};

Value positions_by_hash(Value x, Keys keys) {
  CuckooHash hash{std::bit_ceil(keys.size() * 5 / 2) - 1, 0};
  std::optional<Tensor> table = hash.place(keys);
  for (uint64_t attempt = 1; !table; ++attempt) {
    hash.salt = scrambled(attempt);
    table = hash.place(keys);
  }
  const Tensor listed(DType::int64, {std::ssize(keys) + 1});  // with one for the empty slots to point at
  std::ranges::copy(keys, listed.elements<int64_t>().begin());

  const Value positions = x.builder().constant(*table);
  const Value key_at = x.builder().constant(listed);
  return compute(x.builder(), x.shape(), [&](const Exprs& i) {
    const auto probe = [&](Expr slot) {
      const Expr position = positions(cast(DType::index, slot));
      return select(eq(key_at(cast(DType::index, position)), x(i)), position, keys.size());
    };
    const auto [first, second] = hash.slots_of(cast(DType::uint64, x(i)));
    return min(probe(first), probe(second));
  });
}

}  // namespace

Value positions_among(Value x, Keys keys) {
  constexpr size_t most_keys = size_t{1} << 30U;
  if (keys.size() > most_keys) refuse("a table has {} keys, and the limit is {}", keys.size(), most_keys);
  if (keys.empty()) return positions_by_offset(x, keys, 0, 0);
  const auto [lowest, highest] = std::ranges::minmax(keys);
  const uint64_t spread = static_cast<uint64_t>(highest) - static_cast<uint64_t>(lowest);
  return spread < 4 * keys.size() ? positions_by_offset(x, keys, lowest, spread + 1)
                                  : positions_by_hash(x, keys);
}

}  // namespace ingot
