// The memory of the caller's tensors in one run.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/plan/frame.hpp"
#include "runtime/plan/plan.hpp"

namespace ingot::runtime {

/// Bytes of a cl_mem, or, where `space` is 0, of the address space that the host shares with CUDA.
struct MemoryRange {
  MemoryRange() = default;
  MemoryRange(Address start, size_t bytes)
      : space(reinterpret_cast<uintptr_t>(start.handle)), first(start.offset), end(first + bytes) {}

  uintptr_t space = 0;
  uintptr_t first = 0;
  uintptr_t end = 0;
};

struct Extent {
  MemoryRange memory;
  const Port* port = nullptr;
  bool is_output = false;

  [[nodiscard]] const char* role() const { return is_output ? "output" : "input"; }
};

class Extents {
 public:
  explicit Extents(size_t most) : slots_(most) {}

  void clear() { count_ = 0; }
  void add(const Extent& extent) { slots_[count_++] = extent; }

  /// Kernels assume that nothing else points into what they write. Inputs may overlap one another.
  void refuse_overlaps();

  /// A tensor that starts in `range`, or null. Call refuse_overlaps() first.
  [[nodiscard]] const Extent* find_within(const MemoryRange& range) const;

 private:
  std::vector<Extent> slots_;
  size_t count_ = 0;
};

}  // namespace ingot::runtime
