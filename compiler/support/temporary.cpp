#include "compiler/support/temporary.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>
#include <system_error>

#include "compiler/support/error.hpp"
#include "compiler/support/files.hpp"

namespace ingot {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view name_start = ".ingot-temporary-";
constexpr auto tmpdir_hint = "set TMPDIR to a folder that can be written and has room";

fs::path folder_of(const fs::path& path) { return path.has_parent_path() ? path.parent_path() : "."; }

int open_existing(const fs::path& path) {
  return open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
}

void remove_if_abandoned(const fs::path& path) {
  const int descriptor = open_existing(path);
  if (descriptor < 0) return;
  struct stat status{};
  if (fstat(descriptor, &status) == 0 && status.st_uid == geteuid() &&
      flock(descriptor, LOCK_EX | LOCK_NB) == 0) {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }
  close(descriptor);
}

void remove_abandoned(const fs::path& folder) {
  std::error_code ignored;
  for (fs::directory_iterator entry(folder, ignored), end; entry != end; entry.increment(ignored)) {
    if (entry->path().filename().native().starts_with(name_start)) remove_if_abandoned(entry->path());
  }
}

int make_file(const std::string& path) {
  return open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

int make_folder(const std::string& path) {
  while (mkdir(path.c_str(), 0700) == 0) {
    const int descriptor = open_existing(path);
    if (descriptor >= 0 || errno != ENOENT) return descriptor;
  }
  return -1;
}

/// Until a new entry is locked, another process may take it for abandoned; it is then made again.
int make_locked(const fs::path& folder, int (*make)(const std::string&), std::string& path) {
  remove_abandoned(folder);
  std::random_device random;  // processes in different containers may share an id
  while (true) {
    path = folder / fmt::format("{}{:08x}{:08x}", name_start, random(), random());
    const int descriptor = make(path);
    if (descriptor < 0) return descriptor;
    flock(descriptor, LOCK_EX);  // where there are no locks, nothing is taken for abandoned
    if (access(path.c_str(), F_OK) == 0 || errno != ENOENT) return descriptor;
    close(descriptor);
  }
}

}  // namespace

int open_temporary_beside(const std::string& neighbour, std::string& path) {
  return make_locked(folder_of(neighbour), make_file, path);
}

TemporaryFolder::TemporaryFolder() {
  const char* chosen = std::getenv("TMPDIR");
  const char* parent = chosen != nullptr && *chosen != '\0' ? chosen : "/tmp";
  descriptor_ = make_locked(parent, make_folder, path_);
  if (descriptor_ < 0) {
    throw Error(fmt::format("cannot make a folder in {}: {}", parent, errno_text()), tmpdir_hint);
  }
}

TemporaryFolder::TemporaryFolder(const std::string& neighbour)
    : descriptor_(make_locked(folder_of(neighbour), make_folder, path_)) {
  if (descriptor_ < 0) cannot_write(neighbour);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
  close(descriptor_);
}

std::string TemporaryFolder::path_of(std::string_view name) const { return fs::path(path_) / name; }

std::string TemporaryFolder::write(std::string_view name, std::string_view content) const {
  std::string path = path_of(name);
  std::ofstream file(path, std::ios::binary);
  file << content;
  file.close();
  if (!file) throw Error(fmt::format("cannot write {}: {}", path, errno_text()), tmpdir_hint);
  return path;
}

}  // namespace ingot
