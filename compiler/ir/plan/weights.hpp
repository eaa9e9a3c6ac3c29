// A module's read-only data, which all of its entries and targets share. It is keyed by content.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace ingot {

class Weights {
 public:
  using Sink = std::function<void(std::span<const std::byte>)>;
  /// Makes the bytes piece by piece, so that they are never in memory whole. It may be called several
  /// times, and may refer to its graph.
  using Source = std::function<void(const Sink&)>;

  /// Gives their offset, which is that of equal bytes if there are any.
  int64_t add(int64_t bytes, const Source& source);
  /// The constants that keep their order come first, and end here. A run may read only a few rows of those.
  void end_unpacked() { unpacked_bytes_ = bytes_; }

  [[nodiscard]] int64_t bytes() const { return bytes_; }
  [[nodiscard]] int64_t unpacked_bytes() const { return unpacked_bytes_; }
  /// Streams the whole segment.
  void write(const Sink& sink) const;
  /// The same in few pieces, for a sink that makes a system call for each.
  void write_in_blocks(const Sink& sink) const;

 private:
  struct Part {
    int64_t offset;
    int64_t bytes;
    Source source;
  };

  std::vector<Part> parts_;
  /// By its size and its first bytes, the earliest part that has them. Null once it is in `by_digest_`.
  std::map<std::pair<int64_t, std::string>, std::optional<Part>> by_start_;
  std::map<std::pair<uint64_t, uint64_t>, int64_t> by_digest_;  ///< offsets
  int64_t bytes_ = 0;
  int64_t unpacked_bytes_ = 0;
};

}  // namespace ingot
