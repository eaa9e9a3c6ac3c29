#include "runtime/exec/ports/arguments.hpp"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "runtime/os/failure.hpp"
#include "runtime/plan/tensor_check.hpp"

namespace ingot::runtime {
namespace {

/// A scalar whose shape alone is asked for has no data either, but it has a type.
bool is_absent(const DLTensor& tensor) { return tensor.data == nullptr && tensor.dtype.bits == 0; }

/// Gives a map's two ports their vectors. `values` is the first of those, and the plan checks the rest.
void unpack_map(const Plan& plan, const Port* values, const DLTensor& given, std::span<DLTensor, 2> ports) {
  const auto refuse = [&](const auto&... reason) {
    fail(INGOT_INVALID_ARGUMENT, "input \"", values->name, "\": ", reason...);
  };
  if (given.dtype.code != INGOT_DL_MAP) refuse("expected a map, given a tensor or a sequence");
  if (given.data == nullptr) refuse("expected a map, given a null pointer");
  const auto& map =
      *reinterpret_cast<const IngotMap*>(static_cast<std::byte*>(given.data) + given.byte_offset);
  const int64_t key_count = TensorCheck("the keys of input", plan, values[1], map.keys).shape()[0];
  const int64_t value_count = TensorCheck("the values of input", plan, *values, map.values).shape()[0];
  if (key_count != value_count) refuse("the map has ", key_count, " keys, but ", value_count, " values");
  ports[0] = map.values;
  ports[1] = map.keys;
}

}  // namespace

Arguments::Arguments(const Entry& entry, Frame& frame, Heap& heap)
    : plan_(entry.plan()),
      device_(entry.device()),
      frame_(frame),
      heap_(heap),
      inputs_(plan_.interface.inputs.size()),
      sequences_(plan_.interface.outputs.size()),
      input_ports_(plan_.inputs.size()),
      output_ports_(plan_.outputs.size()) {}

std::span<const DLTensor> Arguments::input_ports(std::span<const DLTensor> inputs, Reading reading,
                                                 bool& changed) {
  IngotSequence no_tensors{};
  size_t port = 0;
  size_t position = 0;
  for (const Declaration& declaration : plan_.interface.inputs) {
    Input& input = inputs_[position];
    const DLTensor& given = inputs[position++];
    const bool is_empty = declaration.is_optional && is_absent(given);
    if (declaration.is_sequence) {
      input.sequence.measure(plan_, plan_.inputs[port],
                             is_empty ? DLTensor{.data = &no_tensors, .dtype = sequence_type} : given);
      if (reading == Reading::data) input.sequence.copy(plan_, heap_);
      input.sequence.describe(std::span(input_ports_).subspan(port).first<2>());
    } else if (declaration.is_map()) {
      unpack_map(plan_, &plan_.inputs[port], given, std::span(input_ports_).subspan(port).first<2>());
    } else {
      input_ports_[port] = is_empty ? placeholder(plan_.inputs[port], input, reading) : given;
    }
    port += declaration.port_count();
    if (!declaration.is_optional) continue;
    input.presence = {is_empty ? 0 : 1, 0};
    input_ports_[port - 1] = {nullptr, device_, 2, {INGOT_DL_BOOL, 8, 1}, input.presence.data()};
  }

  for (; port < input_ports_.size(); ++port, ++position) {
    const Port& overridable = plan_.inputs[port];
    const int64_t is_given = position < inputs.size() && !is_absent(inputs[position]) ? 1 : 0;
    if (std::exchange(frame_.registers[*overridable.is_given], is_given) != is_given) changed = true;
    // Nothing writes to an input's shape.
    auto& shape = const_cast<std::vector<int64_t>&>(overridable.default_shape);
    input_ports_[port] = is_given != 0 ? inputs[position] : describe(overridable, shape);
  }
  return input_ports_;
}

/// The plan may copy an optional without asking whether it is present, so there must be something to read.
DLTensor Arguments::placeholder(const Port& port, Input& input, Reading reading) {
  input.shape.clear();
  for (const Size size : port.shape) input.shape.push_back(plan_.initial_registers[size]);
  DLTensor tensor = describe(port, input.shape);
  if (reading == Reading::shapes) return tensor;
  const size_t bytes = dense_bytes("input", port, input.shape) + sizeof(int64_t);  // strings have an end
  std::byte* zeros = input.zeros.reserve(heap_, bytes);
  std::fill_n(zeros, bytes, std::byte{});
  input.strings = {reinterpret_cast<const int64_t*>(zeros), ""};
  tensor.data = is_string(port.dtype) ? static_cast<void*>(&input.strings) : zeros;
  return tensor;
}

std::span<DLTensor> Arguments::output_ports(std::span<const DLTensor> outputs) {
  std::ranges::fill(output_ports_, DLTensor{});
  size_t port = 0;
  for (size_t position = 0; const Declaration& declaration : plan_.interface.outputs) {
    const DLTensor& given = outputs[position];
    if (!declaration.is_sequence) {
      output_ports_[port] = given;
    } else if (given.data != nullptr && !sequences_[position].has_lent(given)) {
      fail(INGOT_INVALID_ARGUMENT, "output \"", declaration.name,
           "\": expected null data, since only the Context can hold a sequence");
    }
    port += declaration.port_count();
    ++position;
  }
  return output_ports_;
}

void Arguments::assemble_outputs() {
  DLTensor* ports = output_ports_.data();
  for (size_t position = 0; const Declaration& declaration : plan_.interface.outputs) {
    DLTensor* const end = ports + declaration.port_count();
    if (declaration.is_optional && *static_cast<const uint8_t*>(end[-1].data) == 0) {
      ports[0] = {};
    } else if (declaration.is_sequence) {
      ports[0] = sequences_[position].unpack(ports[0], ports[1]);
    }
    ports = end;
    ++position;
  }
}

void Arguments::hand_back(std::span<DLTensor> outputs) const {
  for (size_t position = 0, port = 0; position < outputs.size(); ++position) {
    outputs[position] = output_ports_[port];
    port += plan_.interface.outputs[position].port_count();
  }
}

void Arguments::hand_back_shapes(std::span<DLTensor> outputs) const {
  hand_back(outputs);
  for (size_t position = 0; position < outputs.size(); ++position) {
    if (plan_.interface.outputs[position].is_sequence)
      outputs[position] = {nullptr, {kDLCPU, 0}, 0, sequence_type};
  }
}

void Arguments::release_memory() {
  for (Input& input : inputs_) {
    input.sequence.release();
    input.zeros.release();
  }
}

}  // namespace ingot::runtime
