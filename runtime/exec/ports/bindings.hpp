// Connects the caller's tensors to a frame, and owns the outputs that the caller does not.
#pragma once

#include <ingot/ingot.h>

#include <array>
#include <cstddef>
#include <span>
#include <vector>

#include "runtime/devices/gpu_ports.hpp"
#include "runtime/exec/ports/extents.hpp"
#include "runtime/exec/ports/state_ports.hpp"
#include "runtime/os/memory.hpp"
#include "runtime/plan/frame.hpp"
#include "runtime/plan/plan.hpp"

namespace ingot::runtime {

/// A run calls these in the order in which they are declared. There is one tensor for each port.
class Bindings {
 public:
  /// `gpu` is null for a model that runs on the CPU.
  Bindings(const Plan& plan, Frame& frame, Heap& heap, StatePorts& states, GpuPorts* gpu);

  /// Sets the sizes that the inputs' shapes name. Sets `changed` if it alters one, even when it then fails.
  void bind_input_sizes(std::span<const DLTensor> inputs, bool& changed);

  /// Needs the plan's shape steps to have run. The flag is that of IngotRunOptions.
  void bind_memory(std::span<const DLTensor> inputs, std::span<DLTensor> outputs,
                   bool shapes_are_guesses = false);

  /// For a data-dependent output, once the run knows its shape.
  void allocate_output(size_t position, size_t bytes, bool keep);

  /// Fills in the tensors of the outputs that the Context owns.
  void publish_outputs();
  /// Or, when the run has found no memory, frees theirs. What the run has as an input stays.
  void discard_outputs();

 private:
  struct Storage {
    Block block;
    DeviceBlock gpu_block;
    std::vector<int64_t> shape;
  };

  /// Two, so that one run can read what the last one wrote.
  struct OwnedOutput {
    std::array<Storage, 2> storages;
    size_t current = 0;
    bool in_use = false;
    bool on_gpu = false;

    Storage& storage() { return storages[current]; }
    MemoryRange memory();
  };

  void bind_tensor(const Port& port, const DLTensor& tensor, bool is_output);
  void bind_device_memory(const Port& port, const TensorCheck& check, bool is_output);
  void note_extent(const Extent& extent);
  [[nodiscard]] bool asks_for_gpu(const Port& port, DLDevice label) const;
  void choose_storage(size_t position);
  [[nodiscard]] bool is_wrong_from_the_start(size_t position) const;
  void replace_wrong_guess(size_t position, size_t bytes, bool keep);
  size_t record_shape(size_t position);

  const Plan& plan_;
  Frame& frame_;
  Heap& heap_;
  StatePorts& states_;
  GpuPorts* gpu_;
  /// For each input, the axes that are the first use of a named size.
  std::vector<std::vector<size_t>> binding_axes_;
  std::vector<OwnedOutput> owned_;
  Extents extents_;
  std::span<DLTensor> outputs_;
  bool shapes_are_guesses_ = false;
  /// Where empty tensors point, so that no buffer is ever null.
  std::max_align_t nowhere_{};
};

}  // namespace ingot::runtime
