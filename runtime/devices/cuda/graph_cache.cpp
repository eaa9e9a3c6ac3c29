#include "runtime/devices/cuda/graph_cache.hpp"

#include <algorithm>
#include <exception>
#include <numeric>

namespace ingot::runtime::cuda {
namespace {

/// Making a graph costs about as much as launching its kernels this many times.
constexpr uint64_t uses_to_pay_off = 8;
constexpr uint64_t most_uses_before_capture = 1024;

uint64_t doubled(uint64_t uses) { return std::min(2 * uses, most_uses_before_capture); }

}  // namespace

Handle GraphCache::find(Batch& batch) {
  const std::vector<uint64_t>& words = batch.words();
  Entry& entry = entry_for(std::accumulate(words.begin(), words.end(), uint64_t{0}, mix));
  entry.last_use = ++clock_;
  ++entry.uses;
  if (!entry.graph && entry.uses >= uses_before_capture_) {
    entry.words = words;
    entry.graph = capture(batch);
    entry.uses = 0;
    if (!entry.graph) uses_before_capture_ = doubled(uses_before_capture_);
  }
  return entry.graph && entry.words == words ? entry.graph.get() : nullptr;
}

GraphCache::Entry& GraphCache::entry_for(uint64_t hash) {
  if (auto* found = std::ranges::find(entries_, hash, &Entry::hash); found != entries_.end()) return *found;
  Entry& oldest = *std::ranges::min_element(entries_, {}, &Entry::last_use);
  if (oldest.graph && oldest.uses < uses_to_pay_off) uses_before_capture_ = doubled(uses_before_capture_);
  // The driver frees a graph that is still running when it ends.
  oldest = {hash};
  return oldest;
}

/// Null on any failure: the batch can still be launched as it is, which reports an error that persists.
Owned GraphCache::capture(Batch& batch) const {
  const Driver& cu = driver();
  if (cu.begin_capture.attempt(stream_, stream_capture_mode_thread_local) != 0) return nullptr;
  bool is_whole = true;
  try {
    batch.enqueue(stream_);
  } catch (const std::exception&) {
    is_whole = false;
  }
  Handle captured = nullptr;
  if (cu.end_capture.attempt(stream_, &captured) != 0) return nullptr;
  const Owned graph(captured, Destroy{context_, &cu.destroy_graph});
  Handle executable = nullptr;
  if (!is_whole || cu.instantiate_graph.attempt(&executable, captured, 0) != 0) return nullptr;
  return {executable, Destroy{context_, &cu.destroy_executable_graph}};
}

}  // namespace ingot::runtime::cuda
