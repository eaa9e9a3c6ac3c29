#include "runtime/src/bindings.hpp"

#include <algorithm>
#include <utility>

#include "runtime/src/failure.hpp"
#include "runtime/src/tensor_check.hpp"

namespace ingot::runtime {
namespace {

const char* role(bool is_output) { return is_output ? "output" : "input"; }

}  // namespace

DLTensor describe(const Port& port, std::vector<int64_t>& shape) {
  return {nullptr, {kDLCPU, 0}, static_cast<int>(shape.size()), port.dtype, shape.data(), nullptr, 0};
}

Bindings::Bindings(const Plan& plan, Frame& frame) : plan_(plan), frame_(frame), owned_(plan.outputs.size()) {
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
  extents_.reserve(plan.inputs.size() + plan.outputs.size());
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

void Bindings::bind_memory(std::span<const DLTensor> inputs, std::span<DLTensor> outputs) {
  outputs_ = outputs;
  extents_.clear();
  for (size_t position = 0; position < inputs.size(); ++position) {
    bind_tensor(plan_.inputs[position], inputs[position], false);
  }
  for (size_t position = 0; position < outputs.size(); ++position) {
    OwnedOutput& owned = owned_[position];
    DLTensor& tensor = outputs[position];
    // The caller may hand back what a run gave it. Its memory can move now, so leave no pointer to it.
    for (const Storage& storage : owned.storages) {
      if (tensor.data == storage.block.data()) tensor.data = nullptr;
    }
    owned.in_use = tensor.data == nullptr;
    if (!owned.in_use) bind_tensor(plan_.outputs[position], tensor, true);
  }
  refuse_overlaps();

  for (size_t position = 0; position < outputs.size(); ++position) {
    if (!owned_[position].in_use) continue;
    choose_storage(position);
    if (!plan_.outputs[position].data_dependent) allocate_output(position, 0, false);
  }
}

void Bindings::bind_tensor(const Port& port, const DLTensor& tensor, bool is_output) {
  const TensorCheck check(role(is_output), plan_, port, tensor);
  if (is_output && !port.data_dependent) check.require_shape(frame_.registers);
  const std::span<std::byte> memory = check.memory();
  if (memory.empty()) {
    frame_.addresses[port.buffer] = &nowhere_;
    return;
  }
  frame_.addresses[port.buffer] = memory.data();
  const auto first = reinterpret_cast<uintptr_t>(memory.data());
  extents_.push_back({first, first + memory.size(), &port, is_output});
}

/// Kernels assume that nothing else points into what they write. Inputs may overlap one another.
void Bindings::refuse_overlaps() {
  std::ranges::sort(extents_, {}, &Extent::first);
  // Comparing with the extent that reaches furthest is enough: it contains every other overlap.
  const Extent* furthest = nullptr;
  for (const Extent& extent : extents_) {
    if (furthest != nullptr && extent.first < furthest->end && (extent.is_output || furthest->is_output)) {
      const auto [output, other] =
          extent.is_output ? std::pair(&extent, furthest) : std::pair(furthest, &extent);
      fail(INGOT_INVALID_ARGUMENT, "output \"", output->port->name, "\" overlaps ", role(other->is_output),
           " \"", other->port->name, "\"; each output needs memory of its own");
    }
    if (furthest == nullptr || extent.end > furthest->end) furthest = &extent;
  }
}

const Bindings::Extent* Bindings::tensor_within(const Block& block) const {
  const auto first = reinterpret_cast<uintptr_t>(block.data());
  const auto found = std::ranges::lower_bound(extents_, first, {}, &Extent::first);
  return found != extents_.end() && found->first < first + block.capacity() ? &*found : nullptr;
}

void Bindings::choose_storage(size_t position) {
  OwnedOutput& owned = owned_[position];
  if (tensor_within(owned.storage().block) == nullptr) return;
  owned.current = 1 - owned.current;
  if (const Extent* stale = tensor_within(owned.storage().block)) {
    fail(INGOT_INVALID_ARGUMENT, role(stale->is_output), " \"", stale->port->name, "\" points into output \"",
         plan_.outputs[position].name,
         "\" of an earlier run; the Context keeps that only until the next run");
  }
}

/// Returns the output's size in bytes.
size_t Bindings::record_shape(size_t position) {
  const Port& port = plan_.outputs[position];
  std::vector<int64_t>& shape = owned_[position].storage().shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) shape[axis] = frame_.registers[port.shape[axis]];
  return dense_bytes("output", port, shape);
}

void Bindings::allocate_output(size_t position, size_t bytes, bool keep) {
  const Port& port = plan_.outputs[position];
  OwnedOutput& owned = owned_[position];
  if (owned.in_use) {
    frame_.addresses[port.buffer] =
        owned.storage().block.reserve(std::max(bytes, record_shape(position)), keep);
  } else {
    TensorCheck("output", plan_, port, outputs_[position]).require_shape(frame_.registers);
  }
}

void Bindings::publish_outputs() {
  for (size_t position = 0; position < outputs_.size(); ++position) {
    if (!owned_[position].in_use) continue;
    Storage& storage = owned_[position].storage();
    outputs_[position] = describe(plan_.outputs[position], storage.shape);
    outputs_[position].data = storage.block.data();
  }
}

}  // namespace ingot::runtime
