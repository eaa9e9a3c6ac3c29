#include "compiler/support/folder_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "compiler/support/files.hpp"

namespace ingot {
namespace {

int open_or_make(const std::string& path) {
  constexpr int flags = O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
  const int descriptor = open(path.c_str(), O_RDWR | flags, 0666);
  // It may be another user's, and only NFS needs the right to write.
  return descriptor < 0 && errno == EACCES ? open(path.c_str(), O_RDONLY | flags, 0666) : descriptor;
}

bool is_still_at(int descriptor, const std::string& path) {
  struct stat opened{};
  struct stat named{};
  return fstat(descriptor, &opened) == 0 && stat(path.c_str(), &named) == 0 && opened.st_ino == named.st_ino;
}

}  // namespace

FolderLock::FolderLock(const std::string& neighbour)
    : path_(std::filesystem::path(neighbour).replace_filename(".ingot-lock")) {
  while (true) {
    descriptor_ = open_or_make(path_);
    if (descriptor_ < 0) cannot_write(path_);
    const bool is_locked = flock(descriptor_, LOCK_EX) == 0;
    // Whoever held it has removed it. Where there are no locks, there is no turn to wait for.
    if (is_locked ? is_still_at(descriptor_, path_) : errno != EINTR) return;
    close(descriptor_);
  }
}

FolderLock::~FolderLock() {
  unlink(path_.c_str());
  close(descriptor_);
}

}  // namespace ingot
