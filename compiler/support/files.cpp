#include "compiler/support/files.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <filesystem>
#include <system_error>

#include "compiler/support/error.hpp"

namespace ingot {
namespace {

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

File open_to_read(const std::string& path) {
  File file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file) refuse("cannot read {}: {}", path, errno_text());
  return file;
}

}  // namespace

std::string errno_text(int cause) { return std::generic_category().message(cause); }

void cannot_write(const std::string& path, int cause) {
  refuse("cannot write {}: {}", path, errno_text(cause));
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return false;
    bytes.remove_prefix(std::max<ssize_t>(written, 0));
  }
  return true;
}

std::string read_file(const std::string& path) {
  const File file = open_to_read(path);
  std::string content;
  std::array<char, 1 << 16> chunk{};
  while (std::feof(file.get()) == 0) {
    content.append(chunk.data(), std::fread(chunk.data(), 1, chunk.size(), file.get()));
    if (std::ferror(file.get()) != 0) refuse("cannot read {}: {}", path, errno_text());
  }
  return content;
}

std::shared_ptr<std::byte> map_file(const std::string& path, uint64_t offset, uint64_t length) {
  const File file = open_to_read(path);
  const uint64_t lead = offset % sysconf(_SC_PAGESIZE);
  const size_t span = std::max<uint64_t>(lead + length, 1);
  void* base =
      mmap(nullptr, span, PROT_READ, MAP_PRIVATE, fileno(file.get()), static_cast<off_t>(offset - lead));
  if (base == MAP_FAILED) refuse("cannot read {}: {}", path, errno_text());
  return {static_cast<std::byte*>(base) + lead, [base, span](std::byte*) { munmap(base, span); }};
}

MappedFile::MappedFile(const std::string& path) {
  std::error_code error;
  size_ = std::filesystem::file_size(path, error);
  if (error) refuse("cannot read {}: {}", path, error.message());
  data_ = map_file(path, 0, size_);
}

}  // namespace ingot
