#include "runtime/exec/entry_context.hpp"

#include <algorithm>

#include "runtime/os/failure.hpp"
#include "runtime/os/scope_exit.hpp"
#include "runtime/plan/tensor_check.hpp"

namespace ingot::runtime {
namespace {

Frame frame_for(const Entry& entry, const GpuExecutor* gpu) {
  Frame frame(entry.plan(), entry.library().weights);
  if (gpu != nullptr) gpu->place_weights(entry.plan(), frame);
  return frame;
}

}  // namespace

EntryContext::EntryContext(const Entry& entry, Heap& heap, Workspace& workspace, States& states,
                           GpuExecutor* gpu, const IngotContextOptions& options)
    : entry_(entry),
      workspace_(workspace),
      states_(states),
      frame_(frame_for(entry, gpu)),
      gpu_(gpu),
      gpu_ports_(gpu != nullptr ? std::make_unique<GpuPorts>(entry.plan(), *gpu, frame_) : nullptr),
      arguments_(entry.plan().interface.is_plain() ? nullptr
                                                   : std::make_unique<Arguments>(entry, frame_, heap)),
      state_ports_(entry.plan(), frame_, states.all(), gpu),
      bindings_(entry.plan(), frame_, heap, state_ports_, gpu_ports_.get()),
      strings_(entry),
      profile_(entry.plan()),
      named_inputs_(entry.inputs().size_with_overridable()),
      named_outputs_(entry.outputs().size()),
      inferred_shapes_(entry.plan().outputs.size()),
      executor_(entry, frame_, workspace, bindings_, state_ports_, strings_.table(), gpu, options) {}

void EntryContext::run(std::span<const DLTensor> inputs, std::span<DLTensor> outputs,
                       const IngotRunOptions& options) {
  if (options.stream != nullptr && gpu_ == nullptr) {
    fail(INGOT_INVALID_ARGUMENT, "a model that runs on the CPU takes no stream");
  }
  entry_.inputs().require_count(inputs.size());
  entry_.outputs().require_count(outputs.size());
  if (!arguments_) {
    run_ports(inputs, outputs, options);
    return;
  }
  inputs = arguments_->input_ports(inputs, Arguments::Reading::data, shapes_are_stale_);
  const std::span<DLTensor> ports = arguments_->output_ports(outputs);
  const ScopeExit hand_back([&] { arguments_->hand_back(outputs); });
  run_ports(inputs, ports, options);
  arguments_->assemble_outputs();
}

void EntryContext::run_ports(std::span<const DLTensor> inputs, std::span<DLTensor> outputs,
                             const IngotRunOptions& options) {
  inputs = strings_.number_inputs(resolve_shapes(inputs));
  strings_.claim_outputs(outputs);
  Profile* profile = options.profile != 0 ? &profile_ : nullptr;
  if (gpu_ != nullptr) {
    run_on_gpu(inputs, outputs, options, profile);
  } else {
    run_on_cpu(inputs, outputs, options, profile);
  }
  bindings_.publish_outputs();
  strings_.spell_outputs(outputs);
  state_ports_.publish(outputs);
}

void EntryContext::run_on_cpu(std::span<const DLTensor> inputs, std::span<DLTensor> outputs,
                              const IngotRunOptions& options, Profile* profile) {
  try {
    bindings_.bind_memory(inputs, outputs, options.shapes_are_guesses != 0);
    executor_.run(profile, options.cancellation);
    state_ports_.finish();
  } catch (const Failure& failure) {
    // What a run that was too large has taken would starve the smaller ones after it.
    if (failure.status() == INGOT_OUT_OF_MEMORY) {
      workspace_.release();
      states_.release_standby();
      bindings_.discard_outputs();
      if (arguments_) arguments_->release_memory();
    }
    throw;
  }
}

void EntryContext::run_on_gpu(std::span<const DLTensor> inputs, std::span<DLTensor> outputs,
                              const IngotRunOptions& options, Profile* profile) {
  gpu_ports_->begin(options.stream);
  gpu_->enter(entry_.plan(), frame_);
  bindings_.bind_memory(inputs, outputs);
  try {
    gpu_ports_->send_inputs();
    executor_.run(profile, options.cancellation);
    state_ports_.finish();
    gpu_ports_->fetch_outputs();
    // A state may only change once no kernel can fail.
    const bool may_spoil_state = entry_.plan().gpu_error_count != 0 && state_ports_.replaces_values();
    if (gpu_ports_->uses_host_memory() || profile != nullptr || may_spoil_state) {
      gpu_->wait();
    } else {
      gpu_->queue().submit();
    }
  } catch (...) {
    // Leaves no copy in flight, and no error for the next run. One that a kernel found came first, and wins.
    if (!gpu_->queue().is_recorded()) gpu_->wait();
    throw;
  }
}

void EntryContext::release_memory() {
  if (arguments_) arguments_->release_memory();
  if (gpu_ports_) gpu_ports_->release_staging();
}

void EntryContext::run_named(std::span<const IngotNamedTensor> inputs, std::span<IngotNamedTensor> outputs,
                             const IngotRunOptions& options) {
  named_inputs_.arrange(entry_.inputs(), inputs, entry_.device());
  named_outputs_.arrange(entry_.outputs(), outputs, entry_.device());
  for (size_t position = 0; position < entry_.inputs().size(); ++position) {
    const IngotTensorInfo& input = entry_.inputs()[position];
    if (named_inputs_.sources[position] == Arrangement::absent && input.bound_to == nullptr &&
        input.is_optional == 0) {
      fail(INGOT_INVALID_ARGUMENT, "input \"", input.name, "\" is missing");
    }
  }
  // A failed run changes outputs too: it takes back the memory of those that the Context owns.
  const ScopeExit hand_back([&] {
    for (size_t position = 0; position < named_outputs_.tensors.size(); ++position) {
      const size_t source = named_outputs_.sources[position];
      if (source != Arrangement::absent) outputs[source].tensor = named_outputs_.tensors[position];
    }
  });
  run(named_inputs_.tensors, named_outputs_.tensors, options);
}

void EntryContext::infer_shapes(std::span<const DLTensor> inputs, std::span<DLTensor> outputs) {
  entry_.inputs().require_count(inputs.size());
  entry_.outputs().require_count(outputs.size());
  if (!arguments_) {
    infer_port_shapes(inputs, outputs);
    return;
  }
  infer_port_shapes(arguments_->input_ports(inputs, Arguments::Reading::shapes, shapes_are_stale_),
                    arguments_->output_ports());
  arguments_->hand_back_shapes(outputs);
}

void EntryContext::infer_port_shapes(std::span<const DLTensor> inputs, std::span<DLTensor> outputs) {
  resolve_shapes(inputs);
  const Plan& plan = entry_.plan();
  for (size_t position = 0; position < outputs.size(); ++position) {
    const Port& port = plan.outputs[position];
    std::vector<int64_t>& shape = inferred_shapes_[position];
    shape.clear();
    for (const Size size : port.data_dependent ? port.shape : visible_shape(port, frame_.registers)) {
      shape.push_back(port.data_dependent && !plan.is_constant(size) ? -1 : frame_.registers[size]);
    }
    outputs[position] = describe(port, shape);
  }
}

std::span<const DLTensor> EntryContext::resolve_shapes(std::span<const DLTensor> inputs) {
  inputs = state_ports_.complete_inputs(inputs);
  bindings_.bind_input_sizes(inputs, shapes_are_stale_);
  if (shapes_are_stale_) executor_.compute_shapes();
  shapes_are_stale_ = false;
  return inputs;
}

void EntryContext::Arrangement::arrange(const PortTable& ports, std::span<const IngotNamedTensor> named,
                                        DLDevice device) {
  std::ranges::fill(tensors, DLTensor{.device = device});
  std::ranges::fill(sources, absent);
  for (size_t source = 0; source < named.size(); ++source) {
    const auto& [name, tensor] = named[source];
    if (ports.is_unused(name)) continue;
    const size_t position = ports.find(name);
    if (sources[position] != absent) {
      fail(INGOT_INVALID_ARGUMENT, ports.role(), " \"", name, "\" is given twice");
    }
    sources[position] = source;
    tensors[position] = tensor;
  }
}

}  // namespace ingot::runtime
