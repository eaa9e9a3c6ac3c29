#include "runtime/exec/executor.hpp"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <ingot/check_message.hpp>
#include <utility>

#include "runtime/os/failure.hpp"
#include "runtime/os/float_mode.hpp"
#include "runtime/os/scope_exit.hpp"
#include "runtime/plan/call_error.hpp"

namespace ingot::runtime {
namespace {

uint64_t now() { return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::nanoseconds(1); }

[[noreturn]] void fail_cancelled() { fail(INGOT_CANCELLED, "the run was cancelled"); }

[[noreturn]] void fail_call(const Plan& plan, const Frame& frame, const Call& call, int32_t status) {
  if (status == cancelled_status) fail_cancelled();
  if (status > 0 && static_cast<size_t>(status) <= call.errors.size()) {
    fail_with_error(call, status - 1, [&](std::span<std::byte> to, BufferIndex buffer, size_t offset) {
      std::memcpy(to.data(), frame.addresses[buffer].pointer() + offset, to.size());
    });
  }
  fail(INGOT_INTERNAL_ERROR, "kernel ", plan.kernels[call.kernel], " returned the unknown status ", status);
}

[[noreturn]] void fail_check(const CheckStep& step, std::span<const int64_t> registers) {
  fail(INGOT_RUN_FAILED, with_values(step, [&](Size size) { return std::to_string(registers[size]); }));
}

/// Between two runs, a large model's weights push the plan out of every cache.
void prefetch_calls_after(std::span<const Call> calls, size_t current) {
  if (current + 2 >= calls.size()) return;
  const Call& next = calls[current + 1];
  __builtin_prefetch(next.buffers.data());
  __builtin_prefetch(next.sizes.data());
  __builtin_prefetch(next.sizes.data() + next.sizes.size());
  __builtin_prefetch(&calls[current + 2].kernel);
  __builtin_prefetch(&calls[current + 2].tasks);
  __builtin_prefetch(&calls[current + 2].on_gpu);
}

}  // namespace

Executor::Executor(const Entry& entry, Frame& frame, Workspace& workspace, Bindings& bindings,
                   StatePorts& states, RunStrings& strings, GpuExecutor* gpu,
                   const IngotContextOptions& options)
    : plan_(entry.plan()),
      kernels_(entry.library().kernels),
      frame_(frame),
      workspace_(workspace),
      scheduler_(workspace.scheduler()),
      bindings_(bindings),
      states_(states),
      gpu_(gpu),
      random_keys_(plan_, gpu, options.shares_draws != 0 ? entry.draw_counts() : RandomKeys::Counts()) {
  frame_.set_threads(plan_, scheduler_.thread_count());
  for (const Call& call : plan_.calls) {
    buffer_arguments_.resize(std::max(buffer_arguments_.size(), call.buffers.size()));
    size_arguments_.resize(std::max(size_arguments_.size(), call.sizes.size()));
    if (plan_.is_constant(call.scratch_bytes))
      fixed_scratch_bytes_ = std::max(fixed_scratch_bytes_, byte_count(call.scratch_bytes));
  }
  if (entry.externals() != nullptr)
    externals_ = std::make_unique<Externals>(*entry.externals(), frame, strings);
}

void Executor::run(Profile* profile, const IngotCancellation* cancellation) {
  if (const std::byte* arena = workspace_.arena(); std::exchange(arena_, arena) != arena)
    frame_.place(plan_, BufferKind::arena, /*on_gpu=*/false, Address::of(arena));
  scheduler_.reserve_scratch(fixed_scratch_bytes_);  // also for a branch that only a later run takes
  const IeeeFloatMode float_mode;
  const ScopeExit end_run([this] {
    scheduler_.rest();
    cancellation_ = nullptr;
  });
  profile_ = profile;
  cancellation_ = cancellation;
  execute(plan_.steps);
}

void Executor::execute(const Steps& steps) {
  for (const Step& step : steps) {
    if (is_cancelled(cancellation_)) fail_cancelled();
    std::visit([this](const auto& action) { execute(action); }, step.action);
  }
}

void Executor::execute(const CallStep& step) {
  const Call& call = plan_.calls[step.call];
  if (value(call.tasks) <= 0) return;
  prefetch_calls_after(plan_.calls, step.call);
  if (profile_ != nullptr) {
    profile_->record(step.call, {.nanoseconds = nanoseconds_of(call),
                                 .flops = value(call.flops),
                                 .bytes = value(call.bytes),
                                 .tasks = value(call.tasks),
                                 .threads = scheduler_.thread_count()});
  } else if (call.on_gpu) {
    gpu_->launch(call);
  } else {
    launch(call);
  }
}

uint64_t Executor::nanoseconds_of(const Call& call) {
  if (call.on_gpu) return gpu_->nanoseconds_of(call);
  const uint64_t start = now();
  launch(call);
  return now() - start;
}

void Executor::launch(const Call& call) {
  for (size_t i = 0; i < call.buffers.size(); ++i) buffer_arguments_[i] = address(call.buffers[i]);
  for (size_t i = 0; i < call.sizes.size(); ++i) size_arguments_[i] = value(call.sizes[i]);
  const int32_t status = scheduler_.run({
      .kernel = kernels_[call.kernel],
      .buffers = buffer_arguments_.data(),
      .sizes = size_arguments_.data(),
      .tasks = value(call.tasks),
      .scratch_bytes = byte_count(call.scratch_bytes),
      .cancellation = cancellation_,
  });
  if (status != 0) fail_call(plan_, frame_, call, status);
}

void Executor::execute(const ExternalStep& step) {
  const bool on_gpu = plan_.externals[step.external].on_gpu;
  void* stream = on_gpu ? gpu_->queue().lend_stream() : nullptr;
  if (profile_ == nullptr) {
    externals_->call(step, frame_, stream);
    return;
  }
  if (on_gpu) gpu_->wait();
  const uint64_t start = now();
  const CallSite& site = externals_->call(step, frame_, stream);
  if (on_gpu) gpu_->wait();
  profile_->record(plan_.calls.size() + step.external,
                   {.nanoseconds = now() - start, .bytes = site.tensor_bytes()});
}

void Executor::execute(const SizeStep& step) {
  const std::optional<int64_t> result = evaluate(step.function, step.arguments, frame_.registers);
  if (!result) {
    fail(INGOT_RUN_FAILED, "the inputs are too large: size \"", plan_.size_names[step.to],
         "\" overflows 64 bits");
  }
  frame_.registers[step.to] = *result;
}

void Executor::execute(const ReadStep& step) {
  if (plan_.buffers[step.buffer].on_gpu) {
    frame_.registers[step.to] = gpu_->read(step);
    return;
  }
  std::memcpy(&frame_.registers[step.to], address(step.buffer) + (step.index * sizeof(int64_t)),
              sizeof(int64_t));
}

void Executor::execute(const DrawStep& step) { frame_.registers[step.to] = random_keys_.draw(step); }

void Executor::execute(const CheckStep& step) const {
  if (value(step.condition) == 0) fail_check(step, frame_.registers);
}

void Executor::execute(const AllocStep& step) {
  const BufferPlan& buffer = plan_.buffers[step.buffer];
  if (buffer.kind == BufferKind::output) {
    bindings_.allocate_output(buffer.place, byte_count(step.bytes), step.keep);
  } else if (buffer.on_gpu) {
    gpu_->allocate(step.buffer, byte_count(step.bytes), step.keep);
  } else {
    const size_t guard = plan_.guard_bytes;
    frame_.addresses[step.buffer] =
        Address::of(workspace_.block(buffer.place, byte_count(step.bytes) + (2 * guard), step.keep) + guard);
  }
}

void Executor::execute(const ExtendStep& step) {
  const size_t position = plan_.caches[step.cache].output;
  const Port& output = plan_.outputs[position];
  if (output.data_dependent && !states_.keeps(output)) bindings_.allocate_output(position, 0, false);
  states_.extend(plan_.caches[step.cache]);
}

void Executor::execute(const CopyStep& step) const {
  const size_t bytes = byte_count(step.bytes);
  if (bytes == 0) return;
  if (plan_.buffers[step.from].on_gpu || plan_.buffers[step.to].on_gpu) {
    gpu_->copy(step, bytes, byte_count(step.to_offset));
  } else {
    std::memmove(address(step.to) + byte_count(step.to_offset), address(step.from), bytes);
  }
}

void Executor::execute(const IfStep& step) {
  execute(value(step.condition) != 0 ? step.then_steps : step.else_steps);
}

void Executor::execute(const LoopStep& step) {
  while (value(step.condition) != 0) execute(step.body);
}

size_t Executor::byte_count(Size size) const {
  if (value(size) < 0) fail(INGOT_RUN_FAILED, "the inputs give a tensor the negative size ", value(size));
  return static_cast<size_t>(value(size));
}

}  // namespace ingot::runtime
