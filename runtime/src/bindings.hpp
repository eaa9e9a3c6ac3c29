// Connects the caller's tensors to a frame, and owns the outputs that the caller does not.
#pragma once

#include <ingot/ingot.h>

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "runtime/src/cpu/block.hpp"
#include "runtime/src/frame.hpp"
#include "runtime/src/plan.hpp"

namespace ingot::runtime {

/// A run calls these in the order in which they are declared. There is one tensor for each port.
class Bindings {
 public:
  Bindings(const Plan& plan, Frame& frame);

  /// Sets the sizes that the inputs' shapes name. Sets `changed` if it alters one, even when it then fails.
  void bind_input_sizes(std::span<const DLTensor> inputs, bool& changed);

  /// Needs the plan's shape steps to have run.
  void bind_memory(std::span<const DLTensor> inputs, std::span<DLTensor> outputs);

  /// For a data-dependent output, once the run knows its shape.
  void allocate_output(size_t position, size_t bytes, bool keep);

  /// Fills in the tensors of the outputs that the Context owns.
  void publish_outputs();

 private:
  struct Storage {
    Block block;
    std::vector<int64_t> shape;
  };

  /// Two, so that one run can read what the last one wrote.
  struct OwnedOutput {
    std::array<Storage, 2> storages;
    size_t current = 0;
    bool in_use = false;

    Storage& storage() { return storages[current]; }
  };

  /// The memory of one of the caller's tensors.
  struct Extent {
    uintptr_t first;
    uintptr_t end;
    const Port* port;
    bool is_output;
  };

  void bind_tensor(const Port& port, const DLTensor& tensor, bool is_output);
  void refuse_overlaps();
  [[nodiscard]] const Extent* tensor_within(const Block& block) const;
  void choose_storage(size_t position);
  size_t record_shape(size_t position);

  const Plan& plan_;
  Frame& frame_;
  /// For each input, the axes that are the first use of a named size.
  std::vector<std::vector<size_t>> binding_axes_;
  std::vector<OwnedOutput> owned_;
  std::vector<Extent> extents_;
  std::span<DLTensor> outputs_;
  /// Where empty tensors point, so that no buffer is ever null.
  std::max_align_t nowhere_{};
};

/// A dense host tensor with no data yet.
DLTensor describe(const Port& port, std::vector<int64_t>& shape);

}  // namespace ingot::runtime
