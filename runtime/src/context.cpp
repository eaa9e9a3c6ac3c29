#include "runtime/src/context.hpp"

#include <algorithm>
#include <utility>

#include "runtime/src/cpu/core_count.hpp"
#include "runtime/src/failure.hpp"
#include "runtime/src/scope_exit.hpp"

namespace ingot::runtime {
namespace {

constexpr int max_threads = 1024;

size_t choose_thread_count(int requested) {
  if (requested < 0 || requested > max_threads) {
    fail(INGOT_INVALID_ARGUMENT, "expected 1 to ", max_threads, " threads, or 0 for the default; given ",
         requested);
  }
  return static_cast<size_t>(requested != 0 ? requested : std::min(usable_core_count(), max_threads));
}

}  // namespace

Context::Context(std::shared_ptr<const Model> model, const IngotContextOptions& options)
    : model_(std::move(model)),
      frame_{model_->plan().initial_registers, std::vector<void*>(model_->plan().buffers.size())},
      bindings_(model_->plan(), frame_),
      strings_(*model_),
      profile_(model_->plan()),
      named_inputs_(model_->inputs().size()),
      named_outputs_(model_->outputs().size()),
      inferred_shapes_(model_->outputs().size()),
      executor_(*model_, frame_, bindings_, choose_thread_count(options.threads)) {}

void Context::run(std::span<const DLTensor> inputs, std::span<DLTensor> outputs,
                  const IngotRunOptions& options) {
  if (options.stream != nullptr) fail(INGOT_INVALID_ARGUMENT, "a model that runs on the CPU takes no stream");
  resolve_shapes(inputs, outputs.size());
  inputs = strings_.number_inputs(inputs);
  strings_.claim_outputs(outputs);
  bindings_.bind_memory(inputs, outputs);
  executor_.run(options.profile != 0 ? &profile_ : nullptr);
  bindings_.publish_outputs();
  strings_.spell_outputs(outputs);
}

void Context::run_named(std::span<const IngotNamedTensor> inputs, std::span<IngotNamedTensor> outputs,
                        const IngotRunOptions& options) {
  named_inputs_.arrange(model_->inputs(), inputs);
  named_outputs_.arrange(model_->outputs(), outputs);
  for (size_t position = 0; position < model_->inputs().size(); ++position) {
    if (named_inputs_.sources[position] == Arrangement::absent) {
      fail(INGOT_INVALID_ARGUMENT, "input \"", model_->inputs().info(position)->name, "\" is missing");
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
  resolve_shapes(inputs, outputs.size());
  const Plan& plan = model_->plan();
  for (size_t position = 0; position < outputs.size(); ++position) {
    const Port& port = plan.outputs[position];
    std::vector<int64_t>& shape = inferred_shapes_[position];
    shape.clear();
    for (const Size size : port.shape) {
      shape.push_back(port.data_dependent && !plan.is_constant(size) ? -1 : frame_.registers[size]);
    }
    outputs[position] = describe(port, shape);
  }
}

void Context::resolve_shapes(std::span<const DLTensor> inputs, size_t output_count) {
  model_->inputs().require_count(inputs.size());
  model_->outputs().require_count(output_count);
  bindings_.bind_input_sizes(inputs, shapes_are_stale_);
  if (shapes_are_stale_) executor_.compute_shapes();
  shapes_are_stale_ = false;
}

void Context::Arrangement::arrange(const PortTable& ports, std::span<const IngotNamedTensor> named) {
  std::ranges::fill(tensors, DLTensor{});
  std::ranges::fill(sources, absent);
  for (size_t source = 0; source < named.size(); ++source) {
    const auto& [name, tensor] = named[source];
    const size_t position = ports.find(name);
    if (sources[position] != absent) {
      fail(INGOT_INVALID_ARGUMENT, ports.role(), " \"", name, "\" is given twice");
    }
    sources[position] = source;
    tensors[position] = tensor;
  }
}

}  // namespace ingot::runtime
