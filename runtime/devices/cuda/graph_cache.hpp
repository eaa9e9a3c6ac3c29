// Turns the batches that keep coming back into CUDA graphs.
//
// A batch is recognised by its content, so no rule is needed for when a graph is stale: other shapes, other
// tensors, a moved block and a new random key all give another batch.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "runtime/devices/cuda/batch.hpp"

namespace ingot::runtime::cuda {

class GraphCache {
 public:
  /// Captures on `stream`, which must be the Context's own.
  GraphCache(Handle context, Handle stream) : context_(context), stream_(stream) {}

  /// A CUgraphExec that does what the batch does, or null. The context must be current.
  Handle find(Batch& batch);

 private:
  struct Entry {
    uint64_t hash = 0;
    uint64_t last_use = 0;
    uint64_t uses = 0;
    std::vector<uint64_t> words;  // of the graph's batch
    Owned graph;
  };

  Entry& entry_for(uint64_t hash);
  [[nodiscard]] Owned capture(Batch& batch) const;

  Handle context_;
  Handle stream_;
  /// Enough for a ring of buffers, or a set of batch sizes.
  std::array<Entry, 32> entries_;
  uint64_t clock_ = 0;
  /// Doubles whenever a graph turns out not to have been worth making.
  uint64_t uses_before_capture_ = 2;
};

}  // namespace ingot::runtime::cuda
