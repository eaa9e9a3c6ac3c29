// Device memory that a caller holds. ingot.h states the contract.
#pragma once

#include <memory>
#include <span>

#include "runtime/devices/device.hpp"
#include "runtime/exec/model.hpp"

namespace ingot::runtime {

class Buffer {
 public:
  Buffer(std::shared_ptr<const Model> model, size_t bytes);

  [[nodiscard]] void* data() const { return memory_.address().data(); }
  void write(std::span<const std::byte> source);
  void read(std::span<std::byte> destination) const;

 private:
  void require_room(size_t bytes) const;

  std::shared_ptr<const Model> model_;
  const Device& device_;
  DeviceMemory memory_;
  size_t bytes_;
};

}  // namespace ingot::runtime
