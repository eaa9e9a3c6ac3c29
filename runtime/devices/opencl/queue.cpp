#include "runtime/devices/opencl/queue.hpp"

#include <ingot/library.h>

#include "runtime/os/failure.hpp"

namespace ingot::runtime::opencl {

OpenClQueue::OpenClQueue(const OpenClDevice& device)
    : device_(device), kernels_(device.create_kernels()), own_(device.create_queue()) {}

void OpenClQueue::begin(void* stream) {
  if (stream == callers_.get()) return;
  Owned retained;
  if (stream != nullptr) {
    require_usable(stream);
    cl_.retain_queue(stream);
    retained = own(stream, cl_.release_queue);
  }
  // Earlier runs use the same arena, so the new queue must follow the old one.
  Handle done = nullptr;
  cl_.marker(current(), 0, nullptr, &done);
  const Owned event = own(done, cl_.release_event);
  cl_.flush(current());
  cl_.barrier(stream != nullptr ? stream : own_.get(), 1, &done, nullptr);
  callers_ = std::move(retained);
}

void OpenClQueue::require_usable(Handle queue) const {
  if (!device_.may_be_object(queue)) {
    fail(INGOT_INVALID_ARGUMENT, "the stream is not a cl_command_queue of ", device_.name());
  }
  if (get<Handle>(cl_.queue_info, Info::queue_context, queue) != device_.context()) {
    fail(INGOT_INVALID_ARGUMENT,
         "the queue belongs to another cl_context than the model; load the model with that as its "
         "device_context");
  }
  if (get<Handle>(cl_.queue_info, Info::queue_device, queue) != device_.handle()) {
    fail(INGOT_INVALID_ARGUMENT, "the queue belongs to another device than ", device_.name());
  }
  if ((get<Bits>(cl_.queue_info, Info::queue_properties, queue) & queue_out_of_order_exec_mode_enable) != 0) {
    fail(INGOT_INVALID_ARGUMENT, "the queue runs out of order; pass an in-order queue");
  }
}

Location OpenClQueue::locate(const TensorCheck& tensor, size_t bytes, bool is_written) {
  const DLTensor& given = tensor.tensor();
  Handle memory = given.data;
  const auto& query = cl_.memory_info;
  uint32_t type = 0;
  if (!device_.may_be_object(memory) ||
      query.attempt(memory, Info::mem_type, sizeof(type), &type, nullptr) != 0 || type != mem_object_buffer) {
    tensor.refuse("a cl_mem buffer of " + device_.name(), "a host pointer or some other object");
  }
  if (get<Handle>(query, Info::mem_context, memory) != device_.context()) {
    tensor.refuse("a cl_mem of the model's cl_context", "one of another context");
  }
  const auto size = get<size_t>(query, Info::mem_size, memory);
  if (given.byte_offset > size || bytes > size - given.byte_offset) {
    tensor.refuse(concat("a cl_mem with ", bytes, " bytes from offset ", given.byte_offset),
                  concat("one of ", size, " bytes"));
  }

  const Address address{memory, given.byte_offset};
  auto* parent = get<Handle>(query, Info::mem_associated_memobject, memory);
  const Address in_parent{parent, get<size_t>(query, Info::mem_offset, memory) + address.offset};
  // A buffer over the host's memory is only as aligned as that is. Kernels may read what they have written.
  const auto host_address = get<uintptr_t>(query, Info::mem_host_ptr, memory);
  const Bits unsuitable = is_written ? mem_write_only | mem_read_only : mem_write_only;
  const bool suits_kernels = (host_address | address.offset) % INGOT_GPU_ALIGNMENT == 0 &&
                             (get<Bits>(query, Info::mem_flags, memory) & unsuitable) == 0;
  return {address, parent != nullptr ? in_parent : address, suits_kernels};
}

void OpenClQueue::enqueue(const Launch& launch, Handle queue, Handle* event) {
  Handle kernel = kernels_[launch.call.kernel].get();
  uint32_t position = 0;
  const auto pass = [&]<typename T>(const T& value) {
    cl_.set_argument(kernel, position++, sizeof(T), static_cast<const void*>(&value));
  };
  for (const Address& buffer : launch.buffers) {
    pass(buffer.handle);
    pass(uint64_t{buffer.offset});
  }
  for (const int64_t size : launch.sizes) pass(size);
  pass(launch.status.handle);
  pass(launch.call.first_status);
  const size_t work_items = static_cast<size_t>(launch.blocks) * launch.call.threads;
  cl_.launch(queue, kernel, 1, nullptr, &work_items, &launch.call.threads, 0, nullptr, event);
}

/// On a queue of its own, since only a queue that was made for it keeps times.
uint64_t OpenClQueue::nanoseconds_of(const Launch& launch) {
  if (!timed_) timed_ = device_.create_queue(queue_profiling_enable);
  finish();
  Handle done = nullptr;
  enqueue(launch, timed_.get(), &done);
  const Owned event = own(done, cl_.release_event);
  cl_.finish(timed_.get());
  return get<uint64_t>(cl_.profiling_info, Info::profiling_command_end, done) -
         get<uint64_t>(cl_.profiling_info, Info::profiling_command_start, done);
}

void OpenClQueue::copy(Address to, Address from, size_t bytes) {
  cl_.copy(current(), from.handle, to.handle, from.offset, to.offset, bytes, 0, nullptr, nullptr);
}

void OpenClQueue::upload(Address to, std::span<const std::byte> from) {
  cl_.write(current(), to.handle, 0, to.offset, from.size(), from.data(), 0, nullptr, nullptr);
}

void OpenClQueue::download(std::span<std::byte> to, Address from) {
  cl_.read(current(), from.handle, 0, from.offset, to.size(), to.data(), 0, nullptr, nullptr);
}

}  // namespace ingot::runtime::opencl
