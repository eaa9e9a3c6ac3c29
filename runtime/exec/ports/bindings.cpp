#include "runtime/exec/ports/bindings.hpp"

#include <algorithm>
#include <utility>

#include "runtime/os/failure.hpp"
#include "runtime/plan/tensor_check.hpp"

namespace ingot::runtime {

Bindings::Bindings(const Plan& plan, Frame& frame, Heap& heap, StatePorts& states, GpuPorts* gpu)
    : plan_(plan),
      frame_(frame),
      heap_(heap),
      states_(states),
      gpu_(gpu),
      owned_(plan.outputs.size()),
      extents_(plan.inputs.size() + plan.outputs.size()) {
  std::vector<bool> bound(plan.size_names.size());
  for (const Port& input : plan.inputs) {
    std::vector<size_t>& axes = binding_axes_.emplace_back();
    for (size_t axis = 0; axis < input.shape.size(); ++axis) {
      const Size size = input.shape[axis];
      if (plan.is_constant(size) || bound[size]) continue;
      bound[size] = true;
      axes.push_back(axis);
    }
  }
  for (size_t position = 0; position < owned_.size(); ++position) {
    for (Storage& storage : owned_[position].storages) {
      storage.shape.resize(plan.outputs[position].shape.size());
    }
  }
}

void Bindings::bind_input_sizes(std::span<const DLTensor> inputs, bool& changed) {
  for (size_t position = 0; position < inputs.size(); ++position) {
    const Port& port = plan_.inputs[position];
    const TensorCheck check("input", plan_, port, inputs[position]);
    if (!binding_axes_[position].empty()) dense_bytes("input", port, check.shape());
    for (const size_t axis : binding_axes_[position]) {
      const int64_t size = check.shape()[axis];
      if (std::exchange(frame_.registers[port.shape[axis]], size) != size) changed = true;
    }
    check.require_shape(frame_.registers);
  }
}

void Bindings::bind_memory(std::span<const DLTensor> inputs, std::span<DLTensor> outputs,
                           bool shapes_are_guesses) {
  outputs_ = outputs;
  shapes_are_guesses_ = shapes_are_guesses;
  extents_.clear();
  for (size_t position = 0; position < outputs.size(); ++position) {
    // The caller may hand back what a run gave it. Its memory can move now, so leave no pointer to it.
    void*& data = outputs[position].data;
    for (const Storage& storage : owned_[position].storages) {
      if (data == storage.block.data() || data == storage.gpu_block.address().data()) data = nullptr;
    }
  }
  states_.claim_outputs(outputs);
  for (size_t position = 0; position < inputs.size(); ++position) {
    const Port& port = plan_.inputs[position];
    if (port.is_given && frame_.registers[*port.is_given] == 0) {
      frame_.addresses[port.buffer] = frame_.addresses[port.default_buffer];
    } else if (!states_.supplies(port)) {
      bind_tensor(port, inputs[position], false);
    }
  }
  for (size_t position = 0; position < outputs.size(); ++position) {
    OwnedOutput& owned = owned_[position];
    const DLTensor& tensor = outputs[position];
    const bool is_kept = states_.keeps(plan_.outputs[position]);
    owned.in_use = !is_kept && (tensor.data == nullptr || is_wrong_from_the_start(position));
    if (is_kept) continue;
    if (!owned.in_use) {
      bind_tensor(plan_.outputs[position], tensor, true);
    } else if (gpu_ != nullptr) {
      owned.on_gpu = asks_for_gpu(plan_.outputs[position], tensor.device);
    }
  }
  extents_.refuse_overlaps();
  states_.refuse_overlaps(extents_);
  states_.bind_memory();

  for (size_t position = 0; position < outputs.size(); ++position) {
    if (!owned_[position].in_use) continue;
    choose_storage(position);
    if (!plan_.outputs[position].data_dependent) allocate_output(position, 0, false);
  }
}

void Bindings::bind_tensor(const Port& port, const DLTensor& tensor, bool is_output) {
  const TensorCheck check(is_output ? "output" : "input", plan_, port, tensor);
  if (is_output && !port.data_dependent) check.require_shape(frame_.registers);
  if (gpu_ != nullptr && !is_host_memory(tensor.device)) {
    bind_device_memory(port, check, is_output);
    return;
  }
  const std::span<std::byte> memory = check.memory();
  if (!memory.empty()) note_extent({{Address::of(memory.data()), memory.size()}, &port, is_output});
  if (gpu_ == nullptr) {
    frame_.addresses[port.buffer] = memory.empty() ? Address::of(&nowhere_) : Address::of(memory.data());
    return;
  }
  if (!memory.empty() && gpu_->queue().is_device_memory(memory.data())) {
    check.refuse("host memory, as its device says", "a pointer to device memory");
  }
  gpu_->bind_host(port, memory);
}

void Bindings::bind_device_memory(const Port& port, const TensorCheck& check, bool is_output) {
  check.require_gpu(gpu_->device());
  const size_t bytes = check.byte_count();
  if (bytes == 0) {
    gpu_->bind_empty(port);
    return;
  }
  const Location location = gpu_->queue().locate(check, bytes, is_output);
  note_extent({{location.in_allocation, bytes}, &port, is_output});
  gpu_->bind_device(port, location, bytes);
}

void Bindings::note_extent(const Extent& extent) {
  // The output of such an input covers the same memory.
  if (extent.is_output || !states_.overwrites(*extent.port)) extents_.add(extent);
}

bool Bindings::asks_for_gpu(const Port& port, DLDevice label) const {
  if (static_cast<int>(label.device_type) == 0 || is_host_memory(label)) return false;
  if (names_gpu(label, gpu_->device())) return true;
  fail(INGOT_INVALID_ARGUMENT, "output \"", port.name, "\": expected device cpu or ",
       device_name(gpu_->device()), ", given ", device_name(label));
}

MemoryRange Bindings::OwnedOutput::memory() {
  if (on_gpu) return {storage().gpu_block.address(), storage().gpu_block.capacity()};
  return {Address::of(storage().block.data()), storage().block.capacity()};
}

void Bindings::choose_storage(size_t position) {
  OwnedOutput& owned = owned_[position];
  if (extents_.find_within(owned.memory()) == nullptr) return;
  owned.current = 1 - owned.current;
  if (const Extent* stale = extents_.find_within(owned.memory())) {
    fail(INGOT_INVALID_ARGUMENT, stale->role(), " \"", stale->port->name, "\" points into output \"",
         plan_.outputs[position].name,
         "\" of an earlier run; the Context keeps that only until the next run");
  }
}

/// Returns the output's size in bytes.
size_t Bindings::record_shape(size_t position) {
  const Port& port = plan_.outputs[position];
  std::vector<int64_t>& shape = owned_[position].storage().shape;
  shape.clear();
  for (const Size size : visible_shape(port, frame_.registers)) shape.push_back(frame_.registers[size]);
  return dense_bytes("output", port, shape);
}

/// An optional output counts as data-dependent for callers, although its shape may follow from the inputs'.
bool Bindings::is_wrong_from_the_start(size_t position) const {
  const Port& port = plan_.outputs[position];
  return shapes_are_guesses_ && !port.data_dependent && !port.cache &&
         !TensorCheck("output", plan_, port, outputs_[position]).has_shape(frame_.registers);
}

void Bindings::replace_wrong_guess(size_t position, size_t bytes, bool keep) {
  const TensorCheck guess("output", plan_, plan_.outputs[position], outputs_[position]);
  const std::span<std::byte> memory = guess.memory();
  if (guess.has_shape(frame_.registers) && bytes <= memory.size()) return;
  owned_[position].in_use = true;
  choose_storage(position);
  if (keep) std::ranges::copy(memory, owned_[position].storage().block.reserve(heap_, memory.size()));
}

void Bindings::allocate_output(size_t position, size_t bytes, bool keep) {
  const Port& port = plan_.outputs[position];
  if (states_.keeps(port)) return states_.allocate(port, bytes, keep);
  OwnedOutput& owned = owned_[position];
  if (!owned.in_use && shapes_are_guesses_ && !port.cache) replace_wrong_guess(position, bytes, keep);
  if (!owned.in_use) {
    TensorCheck("output", plan_, port, outputs_[position]).require_shape(frame_.registers);
    return;
  }
  Storage& storage = owned.storage();
  const size_t tensor_bytes = record_shape(position);
  const size_t room = std::max(bytes, tensor_bytes);
  if (gpu_ == nullptr) {
    frame_.addresses[port.buffer] = Address::of(storage.block.reserve(heap_, room, keep));
  } else if (owned.on_gpu) {
    frame_.addresses[port.buffer] = storage.gpu_block.reserve(gpu_->queue(), room, keep);
  } else {
    gpu_->bind_host(port, {storage.block.reserve(heap_, tensor_bytes), tensor_bytes}, room, keep);
  }
}

void Bindings::discard_outputs() {
  for (OwnedOutput& owned : owned_) {
    if (owned.in_use && extents_.find_within(owned.memory()) == nullptr) owned.storage().block.release();
  }
}

void Bindings::publish_outputs() {
  for (size_t position = 0; position < outputs_.size(); ++position) {
    if (!owned_[position].in_use) continue;
    Storage& storage = owned_[position].storage();
    outputs_[position] = describe(plan_.outputs[position], storage.shape);
    outputs_[position].data = storage.block.data();
    if (!owned_[position].on_gpu) continue;
    outputs_[position].data = storage.gpu_block.address().data();
    outputs_[position].device = gpu_->device();
  }
}

}  // namespace ingot::runtime
