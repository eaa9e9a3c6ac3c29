#include "cli/commands/cache_folder.hpp"

#include <fcntl.h>
#include <pwd.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <string_view>
#include <system_error>
#include <tuple>
#include <utility>

#include "compiler/support/error.hpp"
#include "compiler/support/files.hpp"

namespace ingot::cli {
namespace {

namespace fs = std::filesystem;

constexpr size_t key_length = 32;

/// The right to change the entry or the work of one key, unless another process has it.
class KeyLock {
 public:
  KeyLock(const fs::path& work, const std::string& key) : path_(work / (key + ".lock")) {
    while (true) {
      descriptor_ = open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
      if (descriptor_ < 0) cannot_write(path_);
      // Where there are no locks, nothing is ever written.
      if (flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return;
      is_held_ = is_still_there();  // or else the last holder has removed it
      if (is_held_) return;
      close(descriptor_);
    }
  }
  KeyLock(const KeyLock&) = delete;
  KeyLock& operator=(const KeyLock&) = delete;
  ~KeyLock() {
    if (is_held_) unlink(path_.c_str());
    close(descriptor_);
  }

  [[nodiscard]] bool is_held() const { return is_held_; }
  [[nodiscard]] const fs::path& path() const { return path_; }

 private:
  [[nodiscard]] bool is_still_there() const {
    struct stat opened{};
    struct stat named{};
    return fstat(descriptor_, &opened) == 0 && lstat(path_.c_str(), &named) == 0 &&
           opened.st_ino == named.st_ino;
  }

  fs::path path_;
  int descriptor_ = -1;
  bool is_held_ = false;
};

fs::path variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// A folder that is missing, or has just been removed, is empty.
std::vector<fs::path> paths_in(const fs::path& folder) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    paths.push_back(entry->path());
  }
  if (error && error != std::errc::no_such_file_or_directory && error != std::errc::not_a_directory) {
    refuse("cannot read {}: {}", folder.string(), error.message());
  }
  return paths;
}

bool is_key(std::string_view text) {
  return text.size() == key_length && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::optional<CacheEntry> read_entry(const fs::path& path) {
  CacheEntry entry{.name = path.filename(), .key = path.stem(), .is_pair = !path.has_extension()};
  struct stat status{};
  if (!is_key(entry.key) || (!entry.is_pair && path.extension() != ".record") ||
      lstat(path.c_str(), &status) != 0) {
    return std::nullopt;
  }
  entry.used = status.st_mtim;
  if (!S_ISDIR(status.st_mode)) {
    entry.bytes = status.st_size;
    return entry;
  }
  for (const fs::path& file : paths_in(path)) {
    if (lstat(file.c_str(), &status) != 0) continue;
    entry.bytes += status.st_size;
    if (file.filename() != "origin" || !S_ISREG(status.st_mode)) continue;
    std::ifstream origin(file, std::ios::binary);
    for (std::string* field : {&entry.model, &entry.target, &entry.flags}) std::getline(origin, *field, '\0');
  }
  return entry;
}

void remove_litter(const fs::path& work) {
  for (const fs::path& path : paths_in(work)) {
    const KeyLock lock(work, path.stem());
    if (!lock.is_held() || path == lock.path()) continue;
    std::error_code error;
    fs::remove_all(path, error);
    if (error) refuse("cannot remove {}: {}", path.string(), error.message());
  }
}

}  // namespace

std::string cache_folder() {
  fs::path base = variable("XDG_CACHE_HOME");
  if (!base.is_absolute()) {
    fs::path home = variable("HOME");
    if (const passwd* user = home.empty() ? getpwuid(geteuid()) : nullptr) home = user->pw_dir;
    base = home / ".cache";
  }
  if (!base.is_absolute()) throw Error("there is no home folder, and so no cache", "set XDG_CACHE_HOME");
  return base / "ingot" / "compiled";
}

std::vector<CacheEntry> read_cache(const std::string& folder) {
  std::vector<CacheEntry> entries;
  for (const fs::path& path : paths_in(folder)) {
    if (std::optional<CacheEntry> entry = read_entry(path)) entries.push_back(std::move(*entry));
  }
  std::ranges::sort(entries, [](const CacheEntry& a, const CacheEntry& b) {
    return std::tie(b.used.tv_sec, b.used.tv_nsec, a.name) < std::tie(a.used.tv_sec, a.used.tv_nsec, b.name);
  });
  return entries;
}

std::vector<CacheEntry> clear_cache(const std::string& folder) {
  struct stat status{};
  if (stat(folder.c_str(), &status) != 0) {
    if (errno == ENOENT || errno == ENOTDIR) return {};
    refuse("cannot read {}: {}", folder, errno_text());
  }
  if (status.st_uid != geteuid()) throw Error(folder + " belongs to another user", "clear it as that user");
  const fs::path work = fs::path(folder) / "tmp";
  if (mkdir(work.c_str(), 0700) != 0 && errno != EEXIST) cannot_write(work);
  if (lstat(work.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) {
    throw Error(work.string() + " is not a folder", "remove it");
  }
  remove_litter(work);

  std::vector<CacheEntry> removed;
  for (CacheEntry& entry : read_cache(folder)) {
    const KeyLock lock(work, entry.key);
    if (!lock.is_held()) continue;
    // It goes in one step, so that a kill leaves no half of an entry.
    const fs::path path = fs::path(folder) / entry.name;
    std::error_code error;
    fs::rename(path, work / (entry.key + (entry.is_pair ? ".pair" : ".record")), error);
    if (error == std::errc::no_such_file_or_directory) continue;
    if (error) refuse("cannot remove {}: {}", path.string(), error.message());
    removed.push_back(std::move(entry));
  }
  remove_litter(work);
  return removed;
}

}  // namespace ingot::cli
