// The memory of the caller's tensors in one run.
#pragma once

#include <cstdint>
#include <vector>

#include "runtime/src/frame.hpp"
#include "runtime/src/plan.hpp"

namespace ingot::runtime {

/// Bytes of a cl_mem, or, where `space` is 0, of the address space that the host shares with CUDA.
struct MemoryRange {
  MemoryRange(const void* start, size_t bytes)
      : space(0), first(reinterpret_cast<uintptr_t>(start)), end(first + bytes) {}
  MemoryRange(DeviceAddress start, size_t bytes)
      : space(reinterpret_cast<uintptr_t>(start.handle)), first(start.offset), end(first + bytes) {}

  uintptr_t space;
  uintptr_t first;
  uintptr_t end;
};

struct Extent {
  MemoryRange memory;
  const Port* port;
  bool is_output;

  [[nodiscard]] const char* role() const { return is_output ? "output" : "input"; }
};

class Extents {
 public:
  explicit Extents(size_t most) { extents_.reserve(most); }

  void clear() { extents_.clear(); }
  void add(const Extent& extent) { extents_.push_back(extent); }

  /// Kernels assume that nothing else points into what they write. Inputs may overlap one another.
  void refuse_overlaps();

  /// A tensor that starts in `range`, or null. Call refuse_overlaps() first.
  [[nodiscard]] const Extent* find_within(const MemoryRange& range) const;

 private:
  std::vector<Extent> extents_;
};

}  // namespace ingot::runtime
