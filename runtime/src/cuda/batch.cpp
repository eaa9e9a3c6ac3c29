#include "runtime/src/cuda/batch.hpp"

namespace ingot::runtime::cuda {

// The kernel's last parameter is an int32, which the driver reads from the start of its word.
static_assert(std::endian::native == std::endian::little);

void Batch::add_launch(Handle function, const Launch& launch) {
  const size_t parameter_count = launch.buffers.size() + launch.sizes.size() + 2;
  words_.insert(words_.end(), {std::bit_cast<uint64_t>(function), static_cast<uint64_t>(launch.blocks),
                               launch.call.threads, parameter_count});
  for (const DeviceAddress& buffer : launch.buffers) words_.push_back(buffer.offset);
  for (const int64_t size : launch.sizes) words_.push_back(static_cast<uint64_t>(size));
  words_.insert(words_.end(), {launch.status.offset, static_cast<uint64_t>(launch.call.first_status)});
  if (parameters_.size() < parameter_count) parameters_.resize(parameter_count);
  ++command_count_;
}

void Batch::add_copy(Pointer to, Pointer from, size_t bytes, uint64_t allocations) {
  words_.insert(words_.end(), {0, to, from, bytes, allocations});
  ++command_count_;
}

void Batch::clear() {
  words_.clear();
  command_count_ = 0;
}

void Batch::enqueue(Handle stream) {
  const Driver& cu = driver();
  uint64_t* next = words_.data();
  for (size_t command = 0; command < command_count_; ++command) {
    if (auto* function = std::bit_cast<Handle>(*next++)) {
      const auto blocks = static_cast<unsigned>(*next++);
      const auto threads = static_cast<unsigned>(*next++);
      for (void*& parameter : std::span(parameters_).first(*next++)) parameter = next++;
      cu.launch(function, blocks, 1, 1, threads, 1, 1, 0, stream, parameters_.data(), nullptr);
    } else {
      cu.copy(next[0], next[1], next[2], stream);
      next += 4;
    }
  }
}

}  // namespace ingot::runtime::cuda
