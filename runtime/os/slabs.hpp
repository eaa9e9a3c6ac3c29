// Host memory for many pieces that come and go together, such as a decoder's caches. Each alone is too small
// for huge pages, and would take a page fault and a miss of the TLB for every few entries.
#pragma once

#include <ingot/library.h>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>

#include "runtime/os/block.hpp"

namespace ingot::runtime {

class Slabs {
 public:
  /// A slab lasts as long as any piece of it.
  struct Piece {
    std::shared_ptr<Block> slab;
    std::span<std::byte> memory;
  };

  /// About `pieces` of one size are taken in a row.
  Slabs(Heap& heap, size_t pieces) : heap_(heap), pieces_(pieces) {}

  Piece take(size_t bytes) {
    constexpr size_t usual_slab_bytes = size_t{16} << 20;
    bytes = round_up(std::max<size_t>(bytes, 1), INGOT_BUFFER_ALIGNMENT);
    std::shared_ptr<Block> slab = newest_.lock();
    if (!slab || bytes > slab->capacity() - used_) {
      slab = std::make_shared<Block>();
      slab->reserve(heap_, bytes * std::clamp<size_t>(usual_slab_bytes / bytes, 1, pieces_));
      newest_ = slab;
      used_ = 0;
    }
    used_ += bytes;
    return {slab, {slab->data() + used_ - bytes, bytes}};
  }

 private:
  Heap& heap_;
  size_t pieces_;
  std::weak_ptr<Block> newest_;
  size_t used_ = 0;
};

}  // namespace ingot::runtime
