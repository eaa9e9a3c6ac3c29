#include "runtime/devices/cuda/batch.hpp"

#include <ingot/library.h>

namespace ingot::runtime::cuda {

namespace {

void launch(Handle function, unsigned blocks, const Call& call, Handle stream, void** parameters,
            bool may_start_early) {
  const auto threads = static_cast<unsigned>(call.threads);
  const unsigned shared_bytes = dynamic_shared_bytes(call);
  if (const NewDriver* cu = call.starts_early && may_start_early ? new_driver() : nullptr) {
    const LaunchAttribute early{launch_attribute_programmatic_stream_serialization, {1}};
    const LaunchConfig config{{blocks, 1, 1}, {threads, 1, 1}, shared_bytes, stream, &early, 1};
    cu->launch_with(&config, function, parameters, nullptr);
  } else {
    driver().launch(function, blocks, 1, 1, threads, 1, 1, shared_bytes, stream, parameters, nullptr);
  }
}

}  // namespace

unsigned dynamic_shared_bytes(const Call& call) {
  return call.shared_bytes > INGOT_CUDA_STATIC_SHARED_BYTES ? static_cast<unsigned>(call.shared_bytes) : 0;
}

// The kernel's last parameter is an int32, which the driver reads from the start of its word.
static_assert(std::endian::native == std::endian::little);

void Batch::add_launch(Handle function, const Launch& launch) {
  const size_t parameter_count = launch.buffers.size() + launch.sizes.size() + 2;
  words_.insert(words_.end(), {std::bit_cast<uint64_t>(function), static_cast<uint64_t>(launch.blocks),
                               std::bit_cast<uint64_t>(&launch.call), parameter_count});
  for (const Address& buffer : launch.buffers) words_.push_back(buffer.offset);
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

void Batch::enqueue(Handle stream, bool allows_early_starts) {
  bool follows_kernel = false;
  uint64_t* next = words_.data();
  for (size_t command = 0; command < command_count_; ++command) {
    auto* function = std::bit_cast<Handle>(*next++);
    if (function != nullptr) {
      const auto blocks = static_cast<unsigned>(*next++);
      const Call& call = *std::bit_cast<const Call*>(*next++);
      for (void*& parameter : std::span(parameters_).first(*next++)) parameter = next++;
      launch(function, blocks, call, stream, parameters_.data(), follows_kernel && allows_early_starts);
    } else {
      driver().copy(next[0], next[1], next[2], stream);
      next += 4;
    }
    follows_kernel = function != nullptr;
  }
}

}  // namespace ingot::runtime::cuda
