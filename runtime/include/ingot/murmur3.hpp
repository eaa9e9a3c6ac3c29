// Shared by the compiler and the text library; not part of the public API.
#pragma once

namespace ingot {

/// The 32-bit MurmurHash3, for a uint32_t or a uint32 expression. It reads bytes as little-endian words.
template <class Word>
class Murmur3 {
 public:
  explicit Murmur3(Word seed) : hash_(seed) {}

  void add(Word word) { hash_ = (rotated(hash_ ^ mixed(word), 13U) * 5U) + 0xe6546b64U; }

  /// `rest` has the bytes that fill no word, and `length` counts all.
  [[nodiscard]] Word finish(Word rest, Word length) const {
    Word hash = hash_ ^ mixed(rest) ^ length;
    hash = (hash ^ (hash >> 16U)) * 0x85ebca6bU;
    hash = (hash ^ (hash >> 13U)) * 0xc2b2ae35U;
    return hash ^ (hash >> 16U);
  }

 private:
  static Word rotated(Word word, unsigned bits) { return (word << bits) | (word >> (32U - bits)); }
  static Word mixed(Word word) { return rotated(word * 0xcc9e2d51U, 15U) * 0x1b873593U; }

  Word hash_;
};

}  // namespace ingot
