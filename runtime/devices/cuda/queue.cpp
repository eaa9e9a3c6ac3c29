#include "runtime/devices/cuda/queue.hpp"

#include <ingot/library.h>

#include <array>
#include <utility>

#include "runtime/os/failure.hpp"
#include "runtime/os/scope_exit.hpp"

namespace ingot::runtime::cuda {
namespace {

/// Bounds the memory that a long loop takes, and how long the GPU idles while it is unrolled.
constexpr size_t max_batch_commands = 8192;

constexpr const char* waiting =
    "waits for the GPU; only a run on device tensors, of a plan without waits, can be captured";
constexpr const char* allocating = "allocates memory; run once with the same shapes before capturing";

/// Stays zero for a pointer that the driver does not know.
struct Allocation {
  Handle context = nullptr;
  unsigned memory_type = 0;
  uint64_t id = 0;
  unsigned is_managed = 0;
  int ordinal = 0;
  Pointer start = 0;
  size_t bytes = 0;
};

Allocation allocation_at(const CudaDevice& device, Pointer pointer) {
  using enum PointerAttribute;
  Allocation found;
  std::array attributes{context,        memory_type,      buffer_id, is_managed,
                        device_ordinal, range_start_addr, range_size};
  std::array<void*, attributes.size()> values{static_cast<void*>(&found.context),
                                              &found.memory_type,
                                              &found.id,
                                              &found.is_managed,
                                              &found.ordinal,
                                              &found.start,
                                              &found.bytes};
  const ContextScope scope(device.context());
  driver().pointer_attributes(attributes.size(), attributes.data(), values.data(), pointer);
  return found;
}

}  // namespace

CudaQueue::CudaQueue(const CudaDevice& device)
    : device_(device),
      own_stream_(device.create_stream()),
      last_run_(device.create_event(event_disable_timing)),
      timer_start_(device.create_event(event_default)),
      timer_stop_(device.create_event(event_default)),
      graphs_(device.context(), own_stream_.get()),
      short_copies_(device.copy_kernel(), device.has_early_starts(), batch_) {
  draw_call_.threads = 1;
}

void CudaQueue::begin(void* stream) {
  const ContextScope scope(device_.context());
  int capture = stream_capture_status_none;
  cu_.capture_status(stream, &capture);
  stream_ = stream;
  is_captured_ = capture != stream_capture_status_none;
  was_captured_ |= is_captured_;
  has_recorded_draw_ = false;
  short_copies_.flush();
  batch_.clear();
  tensor_allocations_ = 0;
  // Earlier runs use the same arena. Even an equal handle may be another stream: each thread has a default.
  if (has_submitted_ && !is_captured_) cu_.wait_for_event(stream, last_run_.get(), 0);
}

Location CudaQueue::locate(const TensorCheck& tensor, size_t bytes, bool /*is_written*/) {
  const Pointer pointer = std::bit_cast<Pointer>(tensor.tensor().data) + tensor.tensor().byte_offset;
  const Allocation allocation = allocation_at(device_, pointer);
  if (allocation.is_managed == 0) {
    if (allocation.memory_type != memorytype_device) {
      tensor.refuse("memory of " + device_name(device_.id()), "a host pointer, or one that was freed");
    }
    if (allocation.ordinal != device_.id().device_id) {
      tensor.refuse("memory of " + device_name(device_.id()),
                    concat("a pointer to cuda:", allocation.ordinal));
    }
    if (allocation.context != nullptr && allocation.context != device_.context()) {
      tensor.refuse("memory of the model's CUDA context", "a pointer from another context");
    }
  }
  // Pooled and mapped memory has no context, and a tensor in it may span several ranges.
  const size_t room = allocation.start + allocation.bytes - pointer;
  if (allocation.context != nullptr && allocation.bytes != 0 && bytes > room) {
    tensor.refuse(concat(bytes, " bytes of device memory"), concat("an allocation that ends after ", room));
  }
  tensor_allocations_ = mix(tensor_allocations_, allocation.id);
  const Address address{nullptr, pointer};
  return {address, address, pointer % INGOT_GPU_ALIGNMENT == 0};
}

bool CudaQueue::is_device_memory(const void* pointer) const {
  const Allocation allocation = allocation_at(device_, std::bit_cast<Pointer>(pointer));
  return allocation.memory_type == memorytype_device && allocation.is_managed == 0;
}

DeviceMemory CudaQueue::allocate(size_t bytes) {
  refuse_if_captured(allocating);
  return {device_, bytes};
}

void CudaQueue::retire(DeviceMemory memory) {
  ++retired_count_;
  if (was_captured_) {
    outgrown_.push_back(std::move(memory));
  } else {
    finish();
  }
}

void CudaQueue::launch(const Launch& launch) {
  short_copies_.flush();
  batch_.add_launch(device_.function(launch.call.kernel), launch);
  limit_batch();
}

void CudaQueue::copy(Address to, Address from, size_t bytes) {
  if (!short_copies_.add(to.offset, from.offset, bytes)) {
    short_copies_.flush();
    batch_.add_copy(to.offset, from.offset, bytes, mix(tensor_allocations_, retired_count_));
  }
  limit_batch();
}

bool CudaQueue::record_draw(Address state, int64_t key) {
  if (device_.draw_kernel() == nullptr) return false;
  short_copies_.flush();
  batch_.add_launch(device_.draw_kernel(), {draw_call_, 1, {&state, 1}, {&key, 1}, {}});
  has_recorded_draw_ = true;
  return true;
}

uint64_t CudaQueue::nanoseconds_of(const Launch& launch) {
  refuse_if_captured(waiting);
  const ContextScope scope(device_.context());
  send_batch();
  batch_.add_launch(device_.function(launch.call.kernel), launch);
  cu_.record_event(timer_start_.get(), stream_);
  send_batch();
  cu_.record_event(timer_stop_.get(), stream_);
  cu_.synchronize(stream_);
  float milliseconds = 0;
  cu_.elapsed_time(&milliseconds, timer_start_.get(), timer_stop_.get());
  return static_cast<uint64_t>(milliseconds * 1e6);
}

void CudaQueue::upload(Address to, std::span<const std::byte> from) {
  refuse_if_captured(waiting);
  const ContextScope scope(device_.context());
  send_batch();
  cu_.upload(to.offset, from.data(), from.size(), stream_);
}

void CudaQueue::download(std::span<std::byte> to, Address from) {
  refuse_if_captured(waiting);
  const ContextScope scope(device_.context());
  send_batch();
  cu_.download(to.data(), from.offset, to.size(), stream_);
}

void* CudaQueue::lend_stream() {
  const ContextScope scope(device_.context());
  send_batch();
  return stream_;
}

void CudaQueue::submit() {
  const ContextScope scope(device_.context());
  send_batch();
  if (is_captured_) return;
  cu_.record_event(last_run_.get(), stream_);
  has_submitted_ = true;
}

void CudaQueue::finish() {
  refuse_if_captured(waiting);
  const ContextScope scope(device_.context());
  send_batch();
  cu_.synchronize(stream_);
  has_submitted_ = false;
}

/// The context must be current.
void CudaQueue::send_batch() {
  const ScopeExit forget([this] { batch_.clear(); });
  short_copies_.flush();
  // One launch gains nothing from a graph, and a stream that is being captured cannot launch one.
  Handle graph = batch_.command_count() > 1 && !is_captured_ ? graphs_.find(batch_) : nullptr;
  if (graph != nullptr) {
    cu_.launch_graph(graph, stream_);
  } else {
    // A kernel reads its key before it waits for the one before it.
    batch_.enqueue(stream_, /*allows_early_starts=*/!has_recorded_draw_);
  }
}

void CudaQueue::limit_batch() {
  if (batch_.command_count() < max_batch_commands) return;
  const ContextScope scope(device_.context());
  send_batch();
}

void CudaQueue::refuse_if_captured(const char* need) const {
  if (is_captured_) fail(INGOT_INVALID_ARGUMENT, "the stream is being captured, and this run ", need);
}

}  // namespace ingot::runtime::cuda
