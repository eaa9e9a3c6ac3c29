// Reading the two files of a pair.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

namespace ingot::runtime {

struct Unmap {
  size_t bytes;
  void operator()(const std::byte* start) const;
};
using Mapping = std::unique_ptr<const std::byte, Unmap>;

/// A regular file, open for reading. Any trouble with it is an invalid artifact.
class File {
 public:
  explicit File(std::string path);
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] uint64_t size() const { return size_; }
  [[nodiscard]] uint64_t inode() const { return inode_; }

  /// Refuses the file as truncated unless it holds these bytes.
  void require_range(uint64_t offset, uint64_t bytes) const;
  void read(uint64_t offset, void* destination, size_t bytes) const;
  /// Its first `bytes`, which must be more than 0.
  [[nodiscard]] Mapping map(size_t bytes) const;

 private:
  std::string path_;
  int descriptor_;
  uint64_t size_ = 0;
  uint64_t inode_ = 0;
};

}  // namespace ingot::runtime
