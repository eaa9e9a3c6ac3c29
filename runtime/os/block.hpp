// Aligned host memory that only grows.
#pragma once

#include <cstddef>
#include <memory>

#include "runtime/os/heap.hpp"

namespace ingot::runtime {

class Block {
 public:
  [[nodiscard]] std::byte* data() const { return memory_.get(); }
  [[nodiscard]] size_t capacity() const { return memory_ ? memory_.get_deleter().bytes : 0; }

  /// Makes room for `bytes`, and returns the data, which is never null. Growing loses the content unless
  /// `keep` is set.
  std::byte* reserve(Heap& heap, size_t bytes, bool keep = false) {
    if (!memory_ || bytes > capacity()) grow(heap, bytes, keep);
    return data();
  }
  void release() { memory_.reset(); }

 private:
  struct Release {
    Heap* heap;
    size_t bytes;
    void operator()(std::byte* memory) const { heap->release({memory, bytes}); }
  };
  using Memory = std::unique_ptr<std::byte, Release>;

  void grow(Heap& heap, size_t bytes, bool keep);

  Memory memory_{nullptr, Release{nullptr, 0}};
};

}  // namespace ingot::runtime
