#include "runtime/exec/context.hpp"

#include <algorithm>
#include <utility>

#include "runtime/os/failure.hpp"
#include "runtime/os/scope_exit.hpp"
#include "runtime/plan/tensor_check.hpp"

namespace ingot::runtime {
namespace {

size_t checked_memory_limit(const Model& model, size_t limit) {
  if (limit != 0 && model.gpu() != nullptr) {
    fail(INGOT_INVALID_ARGUMENT, "a model that runs on a GPU takes no memory_limit");
  }
  return limit;
}

}  // namespace

Context::Context(std::shared_ptr<const Model> model, std::shared_ptr<WorkerPool> pool,
                 const IngotContextOptions& options)
    : model_(std::move(model)),
      heap_(checked_memory_limit(*model_, options.memory_limit), options.allocator),
      frame_(model_->plan(), model_->library().weights),
      gpu_(model_->gpu() != nullptr ? std::make_unique<GpuExecutor>(model_->plan(), *model_->gpu(), frame_)
                                    : nullptr),
      gpu_ports_(gpu_ ? std::make_unique<GpuPorts>(model_->plan(), *gpu_, frame_) : nullptr),
      arguments_(model_->plan().interface.is_plain() ? nullptr
                                                     : std::make_unique<Arguments>(*model_, frame_, heap_)),
      caches_(model_->plan(), frame_, heap_, gpu_.get()),
      bindings_(model_->plan(), frame_, heap_, caches_, gpu_ports_.get()),
      strings_(*model_),
      profile_(model_->plan()),
      named_inputs_(model_->inputs().size_with_overridable()),
      named_outputs_(model_->outputs().size()),
      inferred_shapes_(model_->plan().outputs.size()),
      executor_(*model_, frame_, heap_, bindings_, caches_, strings_.table(), gpu_.get(), std::move(pool),
                options) {}

Context::~Context() {
  // Work in flight uses the memory that is about to be freed.
  try {
    wait();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): nobody is left to tell
  }
}

void Context::run(std::span<const DLTensor> inputs, std::span<DLTensor> outputs,
                  const IngotRunOptions& options) {
  if (options.stream != nullptr && !gpu_) {
    fail(INGOT_INVALID_ARGUMENT, "a model that runs on the CPU takes no stream");
  }
  model_->inputs().require_count(inputs.size());
  model_->outputs().require_count(outputs.size());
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

void Context::run_ports(std::span<const DLTensor> inputs, std::span<DLTensor> outputs,
                        const IngotRunOptions& options) {
  inputs = strings_.number_inputs(resolve_shapes(inputs));
  strings_.claim_outputs(outputs);
  Profile* profile = options.profile != 0 ? &profile_ : nullptr;
  if (gpu_) {
    run_on_gpu(inputs, outputs, options, profile);
  } else {
    run_on_cpu(inputs, outputs, options, profile);
  }
  bindings_.publish_outputs();
  strings_.spell_outputs(outputs);
}

void Context::run_on_cpu(std::span<const DLTensor> inputs, std::span<DLTensor> outputs,
                         const IngotRunOptions& options, Profile* profile) {
  try {
    bindings_.bind_memory(inputs, outputs, options.shapes_are_guesses != 0);
    executor_.run(profile, options.cancellation);
  } catch (const Failure& failure) {
    // What a run that was too large has taken would starve the smaller ones after it.
    if (failure.status() == INGOT_OUT_OF_MEMORY) {
      executor_.release_arena();
      caches_.release_standby();
      bindings_.discard_outputs();
      if (arguments_) arguments_->release_memory();
    }
    throw;
  }
}

void Context::run_on_gpu(std::span<const DLTensor> inputs, std::span<DLTensor> outputs,
                         const IngotRunOptions& options, Profile* profile) {
  gpu_ports_->begin(options.stream);
  gpu_->restore_arena();
  bindings_.bind_memory(inputs, outputs);
  try {
    gpu_ports_->send_inputs();
    executor_.run(profile, options.cancellation);
    gpu_ports_->fetch_outputs();
    if (gpu_ports_->uses_host_memory() || profile != nullptr) {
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

void Context::wait() {
  if (!gpu_) return;
  gpu_->queue().resume();
  gpu_->wait();
}

void Context::release_arena() {
  wait();
  executor_.release_arena();
  caches_.release_standby();
  if (arguments_) arguments_->release_memory();
  if (!gpu_) return;
  gpu_->release_arena();
  gpu_ports_->release_staging();
}

void Context::run_named(std::span<const IngotNamedTensor> inputs, std::span<IngotNamedTensor> outputs,
                        const IngotRunOptions& options) {
  named_inputs_.arrange(model_->inputs(), inputs, model_->device());
  named_outputs_.arrange(model_->outputs(), outputs, model_->device());
  for (size_t position = 0; position < model_->inputs().size(); ++position) {
    const IngotTensorInfo& input = model_->inputs()[position];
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

void Context::infer_shapes(std::span<const DLTensor> inputs, std::span<DLTensor> outputs) {
  model_->inputs().require_count(inputs.size());
  model_->outputs().require_count(outputs.size());
  if (!arguments_) {
    infer_port_shapes(inputs, outputs);
    return;
  }
  infer_port_shapes(arguments_->input_ports(inputs, Arguments::Reading::shapes, shapes_are_stale_),
                    arguments_->output_ports());
  arguments_->hand_back_shapes(outputs);
}

void Context::infer_port_shapes(std::span<const DLTensor> inputs, std::span<DLTensor> outputs) {
  resolve_shapes(inputs);
  const Plan& plan = model_->plan();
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

std::span<const DLTensor> Context::resolve_shapes(std::span<const DLTensor> inputs) {
  inputs = caches_.complete_inputs(inputs);
  bindings_.bind_input_sizes(inputs, shapes_are_stale_);
  if (shapes_are_stale_) executor_.compute_shapes();
  shapes_are_stale_ = false;
  return inputs;
}

void Context::Arrangement::arrange(const PortTable& ports, std::span<const IngotNamedTensor> named,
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
