#include "runtime/exec/buffer.hpp"

#include <utility>

#include "runtime/os/failure.hpp"

namespace ingot::runtime {
namespace {

const Device& device_of(const Model& model) {
  if (model.gpu() == nullptr)
    fail(INGOT_INVALID_ARGUMENT, "a model that runs on the CPU has no device memory");
  return model.gpu()->device();
}

}  // namespace

Buffer::Buffer(std::shared_ptr<const Model> model, size_t bytes)
    : model_(std::move(model)), device_(device_of(*model_)), memory_(device_, bytes), bytes_(bytes) {}

void Buffer::write(std::span<const std::byte> source) {
  require_room(source.size());
  if (!source.empty()) device_.write(memory_.address(), source);
}

void Buffer::read(std::span<std::byte> destination) const {
  require_room(destination.size());
  if (!destination.empty()) device_.read(destination, memory_.address());
}

void Buffer::require_room(size_t bytes) const {
  if (bytes > bytes_) fail(INGOT_INVALID_ARGUMENT, "cannot copy ", bytes, " bytes: the buffer has ", bytes_);
}

}  // namespace ingot::runtime
