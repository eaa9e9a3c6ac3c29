// Numbers distinct strings from 0 up. Shared by the compiler and the runtime; not part of the public API.
// docs/reference/formats.md describes the bytes.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <ingot/fnv1a.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ingot {

/// A hash table with linear probing, over memory that it does not own.
struct StringTableView {
  std::span<const int64_t> offsets;  ///< of each string in `text`, and of their end
  std::span<const uint32_t> slots;   ///< a string's number plus 1, or 0; at most half are taken
  const char* text = nullptr;

  /// Over what StringTable::serialize wrote, aligned to 8 bytes.
  static StringTableView of(const std::byte* bytes) {
    const auto* header = reinterpret_cast<const int64_t*>(bytes);
    const std::span offsets(header + 2, static_cast<size_t>(header[0]) + 1);
    const std::span slots(reinterpret_cast<const uint32_t*>(offsets.data() + offsets.size()),
                          static_cast<size_t>(header[1]));
    return {offsets, slots, reinterpret_cast<const char*>(slots.data() + slots.size())};
  }

  [[nodiscard]] int64_t size() const { return std::ssize(offsets) - 1; }
  std::string_view operator[](int64_t number) const {
    return {text + offsets[number], text + offsets[number + 1]};
  }

  /// The slot that holds `string`, or the free one where it belongs.
  [[nodiscard]] size_t slot_of(std::string_view string) const {
    const uint64_t hash = fnv1a(string);
    const size_t mask = slots.size() - 1;
    size_t slot = (hash ^ (hash >> 32U)) & mask;
    while (slots[slot] != 0 && (*this)[slots[slot] - 1] != string) slot = (slot + 1) & mask;
    return slot;
  }

  [[nodiscard]] std::optional<int64_t> find(std::string_view string) const {
    const uint32_t entry = slots[slot_of(string)];
    return entry == 0 ? std::nullopt : std::optional<int64_t>(entry - 1);
  }
};

class StringTable {
 public:
  [[nodiscard]] StringTableView view() const { return {offsets_, slots_, text_.data()}; }

  /// The string's number, which is the next one if it is new.
  int64_t add(std::string_view string) {
    if (2 * offsets_.size() > slots_.size()) grow();
    uint32_t& slot = slots_[view().slot_of(string)];
    if (slot == 0) {
      text_.append(string);
      offsets_.push_back(std::ssize(text_));
      slot = static_cast<uint32_t>(view().size());
    }
    return slot - 1;
  }

  [[nodiscard]] std::vector<std::byte> serialize() const {
    const std::array<int64_t, 2> header{view().size(), std::ssize(slots_)};
    std::vector<std::byte> bytes;
    const auto append = [&](const auto& items) {
      const auto more = std::as_bytes(std::span(items));
      bytes.insert(bytes.end(), more.begin(), more.end());
    };
    append(header);
    append(offsets_);
    append(slots_);
    append(text_);
    return bytes;
  }

 private:
  void grow() {
    slots_.assign(2 * slots_.size(), 0);
    const StringTableView table = view();
    for (uint32_t number = 0; number < table.size(); ++number) {
      slots_[table.slot_of(table[number])] = number + 1;
    }
  }

  std::vector<int64_t> offsets_{0};
  std::vector<uint32_t> slots_{0, 0};
  std::string text_;
};

}  // namespace ingot
