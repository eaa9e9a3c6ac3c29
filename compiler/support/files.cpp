#include "compiler/support/files.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include "compiler/support/error.hpp"
#include "compiler/support/temporary.hpp"

namespace ingot {
namespace {

std::string last_error() { return std::generic_category().message(errno); }

using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

File open_to_read(const std::string& path) {
  File file(std::fopen(path.c_str(), "rbe"), std::fclose);
  if (!file) refuse("cannot read {}: {}", path, last_error());
  return file;
}

}  // namespace

std::string read_file(const std::string& path) {
  const File file = open_to_read(path);
  std::string content;
  std::array<char, 1 << 16> chunk{};
  while (std::feof(file.get()) == 0) {
    content.append(chunk.data(), std::fread(chunk.data(), 1, chunk.size(), file.get()));
    if (std::ferror(file.get()) != 0) refuse("cannot read {}: {}", path, last_error());
  }
  return content;
}

std::shared_ptr<std::byte> map_file(const std::string& path, uint64_t offset, uint64_t length) {
  const File file = open_to_read(path);
  const uint64_t lead = offset % sysconf(_SC_PAGESIZE);
  const size_t span = std::max<uint64_t>(lead + length, 1);
  void* base =
      mmap(nullptr, span, PROT_READ, MAP_PRIVATE, fileno(file.get()), static_cast<off_t>(offset - lead));
  if (base == MAP_FAILED) refuse("cannot read {}: {}", path, last_error());
  return {static_cast<std::byte*>(base) + lead, [base, span](std::byte*) { munmap(base, span); }};
}

PendingFile::PendingFile(std::string path, bool is_flushed)
    : path_(std::move(path)), is_flushed_(is_flushed) {
  struct stat status{};
  if (stat(path_.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    refuse("cannot write {}: it exists and is not a regular file", path_);
  }
  descriptor_ = open_temporary_beside(path_, temporary_path_);
  if (descriptor_ < 0) fail();
}

PendingFile::~PendingFile() {
  unlink(temporary_path_.c_str());
  close(descriptor_);
}

void PendingFile::write_at(uint64_t offset, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) fail();
    bytes = bytes.subspan(written);
    offset += written;
    size_ = std::max(size_, offset);
  }
}

void PendingFile::commit() {
  // A power cut must not leave a file with some pages blank. One that is all blank is refused by every
  // reader.
  constexpr uint64_t page = 4096;
  if (is_flushed_ && size_ > page && fdatasync(descriptor_) != 0) fail();
  // Some file systems report errors only on a close, but the lock must last until the rename.
  const int copy = fcntl(descriptor_, F_DUPFD_CLOEXEC, 0);
  if (copy < 0 || close(copy) != 0) fail();
  if (std::rename(temporary_path_.c_str(), path_.c_str()) != 0) fail();
}

void PendingFile::fail() const { refuse("cannot write {}: {}", path_, last_error()); }

void write_file(const std::string& path, std::string_view content) {
  PendingFile file(path);
  file.append(content);
  file.commit();
}

}  // namespace ingot
