#include "runtime/os/file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "runtime/os/failure.hpp"

namespace ingot::runtime {
namespace {

[[noreturn]] void cannot_read(const std::string& path, const std::string& reason) {
  fail(INGOT_INVALID_ARTIFACT, "cannot read ", path, ": ", reason);
}

std::string last_system_error() { return std::generic_category().message(errno); }

}  // namespace

// O_NONBLOCK keeps a named pipe from blocking the open; regular files ignore it.
File::File(std::string path)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  if (descriptor_ < 0) cannot_read(path_, last_system_error());
  struct stat status{};
  if (fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) {
    close(descriptor_);
    cannot_read(path_, "it is not a regular file");
  }
  size_ = static_cast<uint64_t>(status.st_size);
  inode_ = status.st_ino;
}

File::~File() { close(descriptor_); }

void File::require_range(uint64_t offset, uint64_t bytes) const {
  if (offset > size_ || bytes > size_ - offset) {
    fail(INGOT_INVALID_ARTIFACT, path_, " is truncated: it has ", size_, " bytes and needs at least ",
         offset + bytes, "; copy or compile it again");
  }
}

void File::read(uint64_t offset, void* destination, size_t bytes) const {
  require_range(offset, bytes);
  for (size_t done = 0; done < bytes;) {
    const ssize_t count = pread(descriptor_, static_cast<char*>(destination) + done, bytes - done,
                                static_cast<off_t>(offset + done));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) cannot_read(path_, count == 0 ? "it shrank while being read" : last_system_error());
    done += static_cast<size_t>(count);
  }
}

Mapping File::map(size_t bytes) const {
  require_range(0, bytes);
  const void* start = mmap(nullptr, bytes, PROT_READ, MAP_PRIVATE, descriptor_, 0);
  if (start == MAP_FAILED) cannot_read(path_, last_system_error());
  return {static_cast<const std::byte*>(start), Unmap{bytes}};
}

void Unmap::operator()(const std::byte* start) const { munmap(const_cast<std::byte*>(start), bytes); }

}  // namespace ingot::runtime
