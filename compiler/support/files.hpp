// Reading files, and writing them so that a failure loses nothing.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace ingot {

std::string read_file(const std::string& path);

/// Maps part of a file, read-only, for as long as the pointer lives. The range must lie inside the file.
std::shared_ptr<std::byte> map_file(const std::string& path, uint64_t offset, uint64_t length);

/// A file written beside `path` that takes its place only on `commit`, and is removed otherwise.
class PendingFile {
 public:
  explicit PendingFile(std::string path, bool is_flushed = true);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  void append(std::span<const std::byte> bytes) { write_at(size_, bytes); }
  void append(std::string_view text) { append(std::as_bytes(std::span(text))); }
  /// A gap before `offset` reads as zeros.
  void write_at(uint64_t offset, std::span<const std::byte> bytes);
  void commit();

  [[nodiscard]] uint64_t size() const { return size_; }

 private:
  [[noreturn]] void fail() const;

  std::string path_;
  std::string temporary_path_;
  bool is_flushed_;
  int descriptor_ = -1;
  uint64_t size_ = 0;
};

/// Replaces the file in one step.
void write_file(const std::string& path, std::string_view content);

}  // namespace ingot
