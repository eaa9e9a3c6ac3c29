// Turns what a caller passes into a tensor for each port, and back, for a model that has sequences, maps,
// optionals or defaults. <ingot/interface.hpp> says which ports each of those takes.
#pragma once

#include <ingot/ingot.h>

#include <array>
#include <span>
#include <vector>

#include "runtime/exec/entry.hpp"
#include "runtime/exec/ports/sequences.hpp"
#include "runtime/os/memory.hpp"
#include "runtime/plan/frame.hpp"

namespace ingot::runtime {

/// A run calls the first group of functions in order.
class Arguments {
 public:
  Arguments(const Entry& entry, Frame& frame, Heap& heap);

  enum class Reading : uint8_t { shapes, data };
  /// Sets the registers that say which defaults are overridden, and `changed` if that alters one.
  std::span<const DLTensor> input_ports(std::span<const DLTensor> inputs, Reading reading, bool& changed);
  std::span<DLTensor> output_ports(std::span<const DLTensor> outputs);
  /// After a run that succeeded: makes sequences and optionals of what the ports hold.
  void assemble_outputs();
  /// After any run.
  void hand_back(std::span<DLTensor> outputs) const;

  /// To infer shapes: the outputs' ports, for `hand_back_shapes` to read once they are described.
  std::span<DLTensor> output_ports() { return output_ports_; }
  void hand_back_shapes(std::span<DLTensor> outputs) const;

  void release_memory();

 private:
  struct Input {
    PackedSequence sequence;
    std::array<int64_t, 2> presence{};
    // What stands for an empty optional.
    std::vector<int64_t> shape;
    Block zeros;
    IngotStrings strings{};
  };

  DLTensor placeholder(const Port& port, Input& input, Reading reading);

  const Plan& plan_;
  DLDevice device_;
  Frame& frame_;
  Heap& heap_;
  std::vector<Input> inputs_;
  std::vector<UnpackedSequence> sequences_;  // by output
  std::vector<DLTensor> input_ports_;
  std::vector<DLTensor> output_ports_;
};

}  // namespace ingot::runtime
