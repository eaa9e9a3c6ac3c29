// A module's read-only data, which all of its entries and targets share.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

namespace ingot {

class Weights {
 public:
  using Sink = std::function<void(std::span<const std::byte>)>;
  /// Makes the bytes piece by piece, so that they are never in memory whole. It may refer to its graph.
  using Source = std::function<void(const Sink&)>;

  /// Gives their offset.
  int64_t add(int64_t bytes, const Source& source);
  /// The constants that keep their order come first, and end here. A run may read only a few rows of those.
  void end_unpacked() { unpacked_bytes_ = bytes_; }

  [[nodiscard]] int64_t bytes() const { return bytes_; }
  [[nodiscard]] int64_t unpacked_bytes() const { return unpacked_bytes_; }
  /// Streams the whole segment.
  void write(const Sink& sink) const;

 private:
  std::vector<std::pair<int64_t, Source>> parts_;  ///< with their sizes
  int64_t bytes_ = 0;
  int64_t unpacked_bytes_ = 0;
};

}  // namespace ingot
