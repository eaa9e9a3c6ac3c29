// Writing files so that none is lost: not to a mistaken name, and not to a failure halfway.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ingot {

/// Whether two paths lead to one file by any links, or will once it is there.
bool is_same_file(const std::string& first, const std::string& second);

/// Something that Ingot writes, and how to tell an earlier one by its content.
struct FileKind {
  std::string_view name;  ///< "a depfile"
  bool (*matches)(std::string_view content);
  bool may_be_a_stream = false;  ///< it is only appended to, so a pipe or a device will do
};

/// A path that may be written. Only OutputFiles gives one out.
class Destination {
 public:
  [[nodiscard]] const std::string& path() const { return path_; }
  /// Whether a file of another kind is there, which `--force` gives up.
  [[nodiscard]] bool holds_another_kind() const { return holds_another_kind_; }

  /// Makes the folders on the way to it.
  void make_folder() const;

 private:
  friend class OutputFiles;
  explicit Destination(std::string path) : path_(std::move(path)) {}

  std::string path_;
  bool holds_another_kind_ = false;
};

/// The files that one command writes. It claims them all before its work begins. A claim changes nothing on
/// the disk.
class OutputFiles {
 public:
  explicit OutputFiles(std::vector<std::string> files_read = {}, bool force = false)
      : files_read_(std::move(files_read)), force_(force) {}

  /// Refuses a file that the command reads or has claimed already, by any name. Unless forced, it also
  /// refuses a file that is neither empty nor of this kind.
  Destination claim(const std::string& path, const FileKind& kind);

 private:
  std::vector<std::string> files_read_;
  std::vector<std::string> claimed_;
  bool force_;
};

/// A file written beside its destination, whose place it takes only on `commit`. It is removed otherwise.
class PendingFile {
 public:
  explicit PendingFile(const Destination& destination, bool is_flushed = true);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  void append(std::span<const std::byte> bytes) { write_at(size_, bytes); }
  void append(std::string_view text) { append(std::as_bytes(std::span(text))); }
  /// A gap before `offset` reads as zeros.
  void write_at(uint64_t offset, std::span<const std::byte> bytes);
  /// The slow part of `commit`, for a caller that wants it over with first.
  void flush();
  void commit();

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] uint64_t size() const { return size_; }

 private:
  std::string path_;
  std::string temporary_path_;
  bool needs_flush_;
  int descriptor_ = -1;
  uint64_t size_ = 0;
};

/// Replaces the file in one step.
void write_file(const Destination& destination, std::string_view content);

}  // namespace ingot
