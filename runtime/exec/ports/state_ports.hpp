// Decides, for each run of an entry, where each state and cache comes from and where it goes.
// docs/reference/runtime.md has the rules.
#pragma once

#include <ingot/ingot.h>

#include <span>
#include <vector>

#include "runtime/exec/states/state.hpp"

namespace ingot::runtime {

/// A run calls the first group of functions in order.
class StatePorts {
 public:
  /// `gpu` is null for a model that runs on the CPU.
  StatePorts(const Plan& plan, Frame& frame, std::span<State> states, GpuExecutor* gpu);

  /// `inputs`, with the shapes of the Context's states in place of those that are left out.
  std::span<const DLTensor> complete_inputs(std::span<const DLTensor> inputs);
  void claim_outputs(std::span<DLTensor> outputs);
  void refuse_overlaps(const Extents& tensors) const;
  /// Gives the frame the addresses of the states that are read, and of those written whose shapes are known.
  void bind_memory();
  /// The plan's steps. Unless the Context keeps the output, `extend` needs it to have its memory.
  void extend(const CachePlan& cache);
  void allocate(const Port& output, size_t bytes, bool keep);
  /// The last that may fail.
  void finish();
  /// Only now do the Context's states change, so a run that fails leaves them as they were.
  void publish(std::span<DLTensor> outputs);

  [[nodiscard]] bool supplies(const Port& input) const { return input.state && use_of(input).continues; }
  [[nodiscard]] bool keeps(const Port& output) const { return output.state && use_of(output).is_kept; }
  /// Whether the caller has passed the input's memory for its output too.
  [[nodiscard]] bool overwrites(const Port& input) const { return input.state && use_of(input).is_shared; }
  /// Whether a run gives any state a new value, other than by adding entries to a cache.
  [[nodiscard]] bool replaces_values() const;

 private:
  /// What the entry does with a state.
  struct Use {
    State* state = nullptr;
    const Port* input = nullptr;  // either may be null
    const Port* output = nullptr;
    bool starts_with_batch = false;

    // Of the run in progress.
    std::vector<int64_t> past_shape;
    std::vector<int64_t> next_shape;
    bool continues = false;
    bool is_kept = false;
    bool is_shared = false;
    bool is_placeholder = false;

    [[nodiscard]] bool is_cache() const { return input != nullptr && input->cache; }
  };

  [[nodiscard]] const Use& use_of(const Port& port) const { return uses_[use_numbers_[*port.state]]; }
  Use& use_of(const Port& port) { return uses_[use_numbers_[*port.state]]; }
  [[nodiscard]] size_t position_of(const Port& port) const { return plan_.buffers[port.buffer].place; }
  [[nodiscard]] bool starts_with_batch(const Port& input) const;
  DLTensor as_input(Use& use, std::span<const DLTensor> inputs) const;
  [[nodiscard]] int64_t first_size(const Use& use, size_t axis, std::span<const DLTensor> inputs) const;
  void measure(Use& use) const;
  [[nodiscard]] Rows given_rows(const Use& use) const;

  const Plan& plan_;
  Frame& frame_;
  GpuExecutor* gpu_;
  std::vector<Use> uses_;
  std::vector<size_t> use_numbers_;  // by state
  std::vector<DLTensor> inputs_;
};

}  // namespace ingot::runtime
