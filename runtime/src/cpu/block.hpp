// Aligned host memory that only grows.
#pragma once

#include <cstddef>
#include <memory>

namespace ingot::runtime {

class Block {
 public:
  [[nodiscard]] std::byte* data() const { return memory_.get(); }
  [[nodiscard]] size_t capacity() const { return memory_ ? memory_.get_deleter().bytes : 0; }

  /// Makes room for `bytes`, and returns the data, which is never null. Growing loses the content unless
  /// `keep` is set.
  std::byte* reserve(size_t bytes, bool keep = false) {
    if (!memory_ || bytes > capacity()) grow(bytes, keep);
    return data();
  }

 private:
  struct Release {
    size_t bytes;
    void operator()(std::byte* memory) const;
  };
  using Memory = std::unique_ptr<std::byte, Release>;

  static Memory allocate(size_t bytes);
  void grow(size_t bytes, bool keep);

  Memory memory_{nullptr, Release{0}};
};

constexpr size_t round_up(size_t bytes, size_t multiple) {
  return (bytes + multiple - 1) / multiple * multiple;
}

}  // namespace ingot::runtime
