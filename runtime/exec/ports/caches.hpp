// Decides, for each run, where each cache comes from and where it goes. docs/reference/runtime.md has the
// rules.
#pragma once

#include <ingot/ingot.h>

#include <span>
#include <vector>

#include "runtime/exec/ports/cache.hpp"

namespace ingot::runtime {

/// A run calls the first group of functions in order.
class Caches {
 public:
  /// `gpu` is null for a model that runs on the CPU.
  Caches(const Plan& plan, Frame& frame, Heap& heap, GpuExecutor* gpu);

  /// `inputs`, with the shapes of the Context's caches in place of those that are left out.
  std::span<const DLTensor> complete_inputs(std::span<const DLTensor> inputs);
  void claim_outputs(std::span<DLTensor> outputs);
  void refuse_overlaps(const Extents& tensors) const;
  /// The plan's step. Unless the Context keeps the output, that must have its memory by now.
  void extend(size_t cache);
  /// Only now do the Context's caches change, so a run that fails leaves them as they were.
  void publish(std::span<DLTensor> outputs);

  [[nodiscard]] bool supplies(const Port& input) const {
    return input.cache && uses_[*input.cache].continues;
  }
  [[nodiscard]] bool keeps(const Port& output) const { return output.cache && uses_[*output.cache].is_kept; }
  /// Whether the caller has passed the input's memory for its output too.
  [[nodiscard]] bool overwrites(const Port& input) const {
    return input.cache && uses_[*input.cache].is_shared;
  }

  [[nodiscard]] int64_t length() const { return caches_.empty() ? 0 : caches_.front().length(); }
  void truncate(int64_t length);
  void release_standby();

 private:
  struct Use {
    bool continues = false;
    bool is_kept = false;
    bool is_shared = false;
  };

  const Plan& plan_;
  const GpuExecutor* gpu_;
  Slabs slabs_;
  std::vector<Cache> caches_;
  std::vector<Use> uses_;
  std::vector<DLTensor> inputs_;
};

}  // namespace ingot::runtime
