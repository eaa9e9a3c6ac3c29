// Reading files, and the errors of the system.
#pragma once

#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

namespace ingot {

std::string errno_text(int cause = errno);
[[noreturn]] void cannot_write(const std::string& path, int cause = errno);

/// False, with `errno` set, if some bytes could not be written.
bool write_all(int descriptor, std::string_view bytes);

std::string read_file(const std::string& path);

/// Maps part of a file, read-only, for as long as the pointer lives. The range must lie inside the file.
std::shared_ptr<std::byte> map_file(const std::string& path, uint64_t offset, uint64_t length);

/// All of a regular file, of which only the parts that are looked at are read.
class MappedFile {
 public:
  explicit MappedFile(const std::string& path);

  [[nodiscard]] std::string_view content() const {
    return {reinterpret_cast<const char*>(data_.get()), size_};
  }

 private:
  std::shared_ptr<std::byte> data_;
  size_t size_ = 0;
};

}  // namespace ingot
