#include "runtime/devices/gpu_executor.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "runtime/os/failure.hpp"
#include "runtime/plan/call_error.hpp"

namespace ingot::runtime {
namespace {

constexpr std::array<std::byte, sizeof(int32_t)> no_error{};

std::span<std::byte> bytes_of(auto& value) { return std::as_writable_bytes(std::span(&value, 1)); }

}  // namespace

GpuExecutor::GpuExecutor(std::span<const Plan> plans, const GpuModel& model)
    : model_(model),
      device_(model.device()),
      queue_(device_.make_queue()),
      status_(device_, no_error.size()) {
  device_.write(status_.address(), no_error);
  for (const Plan& plan : plans) {
    arena_bytes_ = std::max(arena_bytes_, plan.gpu_arena_bytes);
    blocks_.resize(std::max(blocks_.size(), plan.block_count));
    for (const Call& call : plan.calls) {
      buffer_arguments_.resize(std::max(buffer_arguments_.size(), call.buffers.size()));
      size_arguments_.resize(std::max(size_arguments_.size(), call.sizes.size()));
    }
  }
  arena_ = {device_, arena_bytes_};
}

void GpuExecutor::place_weights(const Plan& plan, Frame& frame) const {
  for (BufferIndex index = 0; index < plan.buffers.size(); ++index) {
    const BufferPlan& buffer = plan.buffers[index];
    if (buffer.on_gpu)
      frame.addresses[index] = buffer.kind == BufferKind::weight ? model_.weight(buffer) : nowhere();
  }
}

void GpuExecutor::enter(const Plan& plan, Frame& frame) {
  if (plan_ == &plan && arena_.capacity() != 0) return;
  // Each plan numbers its errors itself, and keeps their details in the arena.
  if (plan_ != nullptr && plan_ != &plan && plan_->gpu_error_count != 0) wait();
  if (arena_.capacity() == 0) arena_ = queue_->allocate(arena_bytes_);
  frame.place(plan, BufferKind::arena, /*on_gpu=*/true, arena_.address());
  plan_ = &plan;
  frame_ = &frame;
}

void GpuExecutor::release_arena() {
  queue_->retire(std::move(arena_));
  for (DeviceBlock& block : blocks_) block.retire(*queue_);
}

Launch GpuExecutor::prepare(const Call& call) {
  const int64_t blocks = frame_->registers[call.tasks];
  if (const int64_t limit = device_.max_blocks(call.threads); blocks > limit) {
    fail(INGOT_RUN_FAILED, "the inputs are too large: kernel ", plan_->kernels[call.kernel], " needs ",
         blocks, " blocks, and a grid on ", device_.name(), " holds ", limit);
  }
  const std::span buffers(buffer_arguments_.data(), call.buffers.size());
  const std::span sizes(size_arguments_.data(), call.sizes.size());
  for (size_t i = 0; i < buffers.size(); ++i) buffers[i] = frame_->addresses[call.buffers[i]];
  for (size_t i = 0; i < sizes.size(); ++i) sizes[i] = frame_->registers[call.sizes[i]];
  return {call, blocks, buffers, sizes, status_.address()};
}

void GpuExecutor::allocate(BufferIndex buffer, size_t bytes, bool keep) {
  const size_t guard = plan_->guard_bytes;
  frame_->addresses[buffer] =
      blocks_[plan_->buffers[buffer].place].reserve(*queue_, bytes + (2 * guard), keep) + guard;
}

void GpuExecutor::copy(const CopyStep& step, size_t bytes, size_t to_offset) {
  const Address from = frame_->addresses[step.from];
  const Address to = frame_->addresses[step.to] + to_offset;
  if (!plan_->buffers[step.from].on_gpu) {
    queue_->upload(to, {from.pointer(), bytes});
    wait();
  } else if (!plan_->buffers[step.to].on_gpu) {
    queue_->download({to.pointer(), bytes}, from);
    wait();
  } else if (from != to) {
    queue_->copy(to, from, bytes);
  }
}

void GpuExecutor::clear(Address memory, size_t bytes) {
  const std::vector<std::byte> zeros(bytes);
  queue_->upload(memory, zeros);
  wait();
}

int64_t GpuExecutor::read(const ReadStep& step) {
  queue_->download(bytes_of(fetched_size_), frame_->addresses[step.buffer] + (step.index * sizeof(int64_t)));
  wait();
  return fetched_size_;
}

void GpuExecutor::wait() {
  if (plan_ != nullptr && plan_->gpu_error_count != 0)
    queue_->download(bytes_of(fetched_status_), status_.address());
  queue_->finish();
  if (fetched_status_ != 0) report(fetched_status_);
}

void GpuExecutor::report(int32_t status) {
  queue_->upload(status_.address(), no_error);
  queue_->finish();
  for (const Call& call : plan_->calls) {
    if (call.on_gpu && status > call.first_status && status - call.first_status <= std::ssize(call.errors)) {
      fail_with_error(call, status - call.first_status - 1,
                      [&](std::span<std::byte> to, BufferIndex buffer, size_t offset) {
                        device_.read(to, frame_->addresses[buffer] + offset);
                      });
    }
  }
  fail(INGOT_INTERNAL_ERROR, "a kernel reported the unknown status ", status);
}

}  // namespace ingot::runtime
