// Copies that follow one another, gathered for one launch of the module's copy kernel.
#pragma once

#include <ingot/library.h>

#include <array>

#include "runtime/devices/cuda/batch.hpp"

namespace ingot::runtime::cuda {

class ShortCopies {
 public:
  /// `kernel` is null if the module has none.
  ShortCopies(Handle kernel, bool starts_early, Batch& batch);

  /// False if the copy is one for the driver.
  bool add(Pointer to, Pointer from, size_t bytes);
  /// Must come before anything else is added to the batch.
  void flush();

 private:
  [[nodiscard]] bool touches(size_t side, Pointer start, size_t bytes) const;

  Handle kernel_;
  Batch& batch_;
  Call call_{};
  std::array<Address, size_t{2} * INGOT_COPY_SLOTS> places_{};  // each destination, and then its source
  std::array<int64_t, INGOT_COPY_SLOTS> words_{};
  size_t count_ = 0;
};

}  // namespace ingot::runtime::cuda
