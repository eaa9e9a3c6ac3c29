#include "runtime/exec/ports/state_ports.hpp"

#include <algorithm>

#include "runtime/os/failure.hpp"
#include "runtime/plan/tensor_check.hpp"

namespace ingot::runtime {
namespace {

bool is_left_out(const DLTensor& tensor) { return tensor.data == nullptr && tensor.ndim == 0; }

bool starts_at(const DLTensor& tensor, const MemoryRange& memory) {
  const auto data = reinterpret_cast<uintptr_t>(tensor.data);
  return data != 0 && tensor.byte_offset == 0 && data == (memory.space != 0 ? memory.space : memory.first);
}

/// A view of the cache may stand for its first entries.
void require_start_of(const DLTensor& kept, const DLTensor& view, const Port& input, size_t length_axis) {
  bool fits = view.ndim == kept.ndim && view.shape != nullptr;
  for (size_t axis = 0; fits && axis < input.shape.size(); ++axis) {
    fits = axis == length_axis ? view.shape[axis] <= kept.shape[axis] : view.shape[axis] == kept.shape[axis];
  }
  if (fits) return;
  fail(INGOT_INVALID_ARGUMENT, "input \"", input.name, "\" points to the Context's cache of shape [",
       join(std::span(kept.shape, input.shape.size()), ", "), "], but is not its start");
}

}  // namespace

StatePorts::StatePorts(const Plan& plan, Frame& frame, std::span<State> states, GpuExecutor* gpu)
    : plan_(plan), frame_(frame), gpu_(gpu), use_numbers_(states.size(), SIZE_MAX) {
  const auto use_for = [&](const Port& port) -> Use& {
    if (use_numbers_[*port.state] == SIZE_MAX) {
      use_numbers_[*port.state] = uses_.size();
      State& state = states[*port.state];
      uses_.push_back({.state = &state, .past_shape = state.plan().shape, .next_shape = state.plan().shape});
    }
    return use_of(port);
  };
  for (const Port& port : plan.inputs) {
    if (!port.state) continue;
    use_for(port).input = &port;
    use_of(port).starts_with_batch = starts_with_batch(port);
  }
  for (const Port& port : plan.outputs) {
    if (port.state) use_for(port).output = &port;
  }
}

bool StatePorts::starts_with_batch(const Port& input) const {
  if (input.shape.empty()) return false;
  return plan_.is_constant(input.shape[0]) || std::ranges::any_of(plan_.inputs, [&](const Port& other) {
           return !other.state && !other.shape.empty() &&
                  plan_.dim_name(other, 0) == plan_.dim_name(input, 0);
         });
}

std::span<const DLTensor> StatePorts::complete_inputs(std::span<const DLTensor> inputs) {
  if (uses_.empty()) return inputs;
  inputs_.assign(inputs.begin(), inputs.end());
  for (Use& use : uses_) {
    if (use.input == nullptr) continue;
    DLTensor& input = inputs_[position_of(*use.input)];
    use.continues = is_left_out(input) || use.state->has_lent(input);
    if (use.continues) {
      input = as_input(use, inputs);
    } else if (use.is_cache() && starts_at(input, use.state->memory())) {
      use.continues = true;
      require_start_of(as_input(use, inputs), input, *use.input, *use.state->plan().axis);
    }
  }
  return inputs_;
}

DLTensor StatePorts::as_input(Use& use, std::span<const DLTensor> inputs) const {
  for (size_t axis = 0; axis < use.past_shape.size(); ++axis)
    use.past_shape[axis] = use.state->is_empty() ? first_size(use, axis, inputs) : use.state->shape()[axis];
  return describe(*use.input, use.past_shape);
}

int64_t StatePorts::first_size(const Use& use, size_t axis, std::span<const DLTensor> inputs) const {
  const StatePlan& state = use.state->plan();
  if (state.shape[axis] >= 0) return state.shape[axis];
  if (state.axis == axis || std::ranges::count(state.growing_axes, axis) > 0) return 0;
  const std::string& name = plan_.dim_name(*use.input, axis);
  std::optional<int64_t> batch;
  for (size_t position = 0; position < inputs.size(); ++position) {
    const Port& port = plan_.inputs[position];
    const DLTensor& given = inputs[position];
    if (given.ndim != std::ssize(port.shape) || given.shape == nullptr) continue;
    for (size_t other = 0; other < port.shape.size(); ++other) {
      if (plan_.dim_name(port, other) == name) return given.shape[other];
    }
    if (!batch && !port.state && given.ndim > 1) batch = given.shape[0];
  }
  for (const Use& other : uses_) {
    for (size_t i = 0; other.input != nullptr && !other.state->is_empty() && i < other.past_shape.size();
         ++i) {
      if (plan_.dim_name(*other.input, i) == name) return other.state->shape()[i];
    }
  }
  if (batch && state.batch_axis == axis) return *batch;
  if (use.is_cache() && use.state->shape()[axis] >= 0) return use.state->shape()[axis];
  fail(INGOT_INVALID_ARGUMENT, "input \"", state.name, "\" is left out, but no other input gives its size \"",
       name, "\"; ",
       use.is_cache()          ? "pass an empty tensor for it in the first run"
       : use.output != nullptr ? "pass it in the first run"
                               : concat("first run the entry that gives \"", state.output, "\""));
}

void StatePorts::claim_outputs(std::span<DLTensor> outputs) {
  for (Use& use : uses_) {
    use.is_placeholder = false;
    if (!use.is_cache() && gpu_ != nullptr && gpu_->queue().is_recorded()) {
      fail(INGOT_INVALID_ARGUMENT,
           "the stream is being captured, and a replay would not pass on the state \"",
           use.state->plan().name, "\"");
    }
    if (use.output == nullptr) continue;
    DLTensor& output = outputs[position_of(*use.output)];
    // The caller may hand back what a run gave it. Its memory can move now, so leave no pointer to it.
    if (use.state->has_lent(output) || starts_at(output, use.state->memory()) ||
        starts_at(output, use.state->standby_memory())) {
      output.data = nullptr;
    }
    use.is_kept = output.data == nullptr;
    if (!use.is_cache()) {
      if (use.is_kept) continue;
      fail(INGOT_INVALID_ARGUMENT, "output \"", use.output->name, "\" becomes the state \"",
           use.state->plan().name, "\", so it must be left to the Context");
    }
    const DLTensor& input = inputs_[position_of(*use.input)];
    use.is_shared = !use.is_kept && output.data == input.data && output.byte_offset == input.byte_offset;
    use.is_kept = use.is_kept && (gpu_ == nullptr || names_gpu(output.device, gpu_->device().id()));
    if (!use.continues || use.is_kept) continue;
    fail(INGOT_INVALID_ARGUMENT, "input \"", use.input->name,
         "\" continues the Context's cache, so output \"", use.output->name, "\" must be left to the Context",
         gpu_ != nullptr ? ", with the GPU as its device" : "");
  }
}

void StatePorts::refuse_overlaps(const Extents& tensors) const {
  for (const Use& use : uses_) {
    const State& state = *use.state;
    const Extent* stray = tensors.find_within(state.memory());
    // A value that no run changes in place may be any input.
    if (stray == nullptr || (!stray->is_output && !state.plan().axis && !state.is_empty()))
      stray = tensors.find_within(state.standby_memory());
    if (stray == nullptr) continue;
    fail(INGOT_INVALID_ARGUMENT, stray->role(), " \"", stray->port->name, "\" points into the Context's ",
         state.plan().axis ? "cache" : "state", " \"", state.plan().output, "\"");
  }
}

void StatePorts::bind_memory() {
  for (Use& use : uses_) {
    if (use.is_cache()) continue;
    if (use.continues) frame_.addresses[use.input->buffer] = use.state->dense(use.past_shape);
    if (use.output != nullptr && !use.output->data_dependent) allocate(*use.output, 0, false);
  }
}

void StatePorts::measure(Use& use) const {
  const std::span sizes = visible_shape(*use.output, frame_.registers);
  if (sizes.size() != use.next_shape.size()) {
    fail(INGOT_RUN_FAILED, "output \"", use.output->name, "\" has rank ", sizes.size(), ", and the state \"",
         use.state->plan().name, "\" has rank ", use.next_shape.size());
  }
  for (size_t axis = 0; axis < sizes.size(); ++axis) use.next_shape[axis] = frame_.registers[sizes[axis]];
}

Rows StatePorts::given_rows(const Use& use) const {
  const DLTensor& given = inputs_[position_of(*use.input)];
  return {frame_.addresses[use.input->buffer], use.state->length_of({given.shape, use.past_shape.size()})};
}

void StatePorts::extend(const CachePlan& cache) {
  Use& use = use_of(plan_.outputs[cache.output]);
  measure(use);
  const Rows past = given_rows(use);
  const int64_t length = use.next_shape[cache.axis];
  Rows rows{frame_.addresses[use.output->buffer], length};
  if (use.continues) {
    rows = use.state->stage_extension(use.next_shape, past.capacity, cache.evicts);
  } else if (use.is_kept) {
    rows = use.state->stage_extension(use.next_shape, past, past.capacity);
  } else if (past.start != rows.start) {
    use.state->copy(rows, past, use.next_shape, past.capacity);
  } else if (past.capacity > 0 && past.capacity != length &&
             std::ranges::any_of(std::span(use.next_shape).first(cache.axis),
                                 [](int64_t size) { return size > 1; })) {
    fail(INGOT_INVALID_ARGUMENT, "output \"", use.output->name, "\" shares the memory of input \"",
         use.input->name, "\", but is longer; leave both to the Context");
  }
  frame_.addresses[use.output->buffer] = rows.start;
  frame_.registers[cache.spare] = rows.capacity - length;
}

void StatePorts::allocate(const Port& output, size_t bytes, bool keep) {
  Use& use = use_of(output);
  measure(use);
  frame_.addresses[output.buffer] = use.state->stage_room(use.next_shape, bytes, keep);
}

void StatePorts::finish() {
  for (Use& use : uses_) {
    const StatePlan& state = use.state->plan();
    // A merged decoder gives an empty batch for what it has not computed anew.
    use.is_placeholder = use.is_kept && !use.is_cache() && use.starts_with_batch && use.next_shape[0] == 0 &&
                         frame_.registers[use.input->shape[0]] != 0;
    if (use.is_kept && !use.is_cache() && !use.is_placeholder && !state.admits(use.next_shape)) {
      fail(INGOT_RUN_FAILED, "output \"", use.output->name, "\" has the shape [", join(use.next_shape, ", "),
           "], which input \"", state.name, "\" cannot take");
    }
    if (use.input == nullptr || use.continues || (use.output != nullptr && !use.is_placeholder)) continue;
    use.state->stage_copy({inputs_[position_of(*use.input)].shape, state.shape.size()}, given_rows(use));
  }
}

void StatePorts::publish(std::span<DLTensor> outputs) {
  for (Use& use : uses_) {
    if (use.output != nullptr && !use.is_kept) {
      use.state->reset();
    } else if (!use.continues || (use.output != nullptr && !use.is_placeholder)) {
      use.state->commit();
    }
    if (!use.is_kept) continue;
    outputs[position_of(*use.output)] =
        use.is_placeholder ? describe(*use.output, use.next_shape) : use.state->view();
  }
}

bool StatePorts::replaces_values() const {
  return std::ranges::any_of(
      uses_, [](const Use& use) { return !use.is_cache() && (use.output != nullptr || !use.continues); });
}

}  // namespace ingot::runtime
