#include "compiler/support/output_files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <filesystem>
#include <system_error>

#include "compiler/support/error.hpp"
#include "compiler/support/files.hpp"
#include "compiler/support/temporary.hpp"

namespace ingot {
namespace {

namespace fs = std::filesystem;

/// Where `path` leads once its missing folders are made. Taken in one go, "missing/../link/.." would not.
fs::path place_of(const std::string& path) {
  std::error_code error;
  fs::path place;
  for (const fs::path& part : fs::absolute(path, error)) {
    const fs::path next = fs::weakly_canonical(place / part, error);
    place = error ? place / part : next;
  }
  return place;
}

/// As /dev/stdout is, when the shell has sent that to a file.
bool is_standard_stream(const struct stat& file) {
  return std::ranges::any_of(std::array{STDOUT_FILENO, STDERR_FILENO}, [&](int descriptor) {
    struct stat stream{};
    return fstat(descriptor, &stream) == 0 && stream.st_dev == file.st_dev && stream.st_ino == file.st_ino;
  });
}

bool is_empty_or(const FileKind& kind, const fs::path& file) try {
  const MappedFile mapped(file);
  return mapped.content().empty() || kind.matches(mapped.content());
} catch (const Error&) {
  return false;
}

}  // namespace

bool is_same_file(const std::string& first, const std::string& second) {
  const fs::path first_place = place_of(first);
  const fs::path second_place = place_of(second);
  std::error_code ignored;
  return first_place == second_place || fs::equivalent(first_place, second_place, ignored);
}

void Destination::make_folder() const {
  const fs::path folder = fs::path(path_).parent_path();
  std::error_code error;
  if (!folder.empty()) fs::create_directories(folder, error);
  if (error) cannot_write(path_, error.value());
}

Destination OutputFiles::claim(const std::string& path, const FileKind& kind) {
  for (const std::string& input : files_read_) {
    if (!is_same_file(path, input)) continue;
    throw Error(
        fmt::format("cannot write {}: this command reads it{}", path, input == path ? "" : ", as " + input),
        "choose another name for the output");
  }
  for (const std::string& output : claimed_) {
    if (!is_same_file(path, output)) continue;
    throw Error(fmt::format("cannot write {}: it is the same file as {}, which this command writes too", path,
                            output),
                "choose another name for one of them");
  }
  claimed_.push_back(path);

  Destination destination(path);
  if (!fs::path(path).has_filename()) refuse("cannot write {}: it names a folder", path);
  const fs::path place = place_of(path);
  struct stat status{};
  // No path leads to a pipe, but a link such as /dev/stdout does.
  if (stat(path.c_str(), &status) != 0 && stat(place.c_str(), &status) != 0) {
    if (errno != ENOENT) cannot_write(path);
    return destination;
  }
  if (!S_ISREG(status.st_mode)) {
    if (kind.may_be_a_stream && !S_ISDIR(status.st_mode)) return destination;
    refuse("cannot write {}: it exists and is not a regular file", path);
  }
  if (!kind.may_be_a_stream && is_standard_stream(status)) {
    refuse("cannot write {}: this command's standard output or error goes there", path);
  }
  destination.holds_another_kind_ = !is_empty_or(kind, place);
  if (destination.holds_another_kind_ && !force_) {
    throw Error(fmt::format("cannot write {}: it exists and is not {}", path, kind.name),
                "choose another name, or pass --force to replace it");
  }
  return destination;
}

PendingFile::PendingFile(const Destination& destination, bool is_flushed)
    : path_(destination.path()), needs_flush_(is_flushed) {
  destination.make_folder();
  descriptor_ = open_temporary_beside(path_, temporary_path_);
  if (descriptor_ < 0) cannot_write(path_);
}

PendingFile::~PendingFile() {
  unlink(temporary_path_.c_str());
  close(descriptor_);
}

void PendingFile::write_at(uint64_t offset, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) cannot_write(path_);
    bytes = bytes.subspan(written);
    offset += written;
    size_ = std::max(size_, offset);
  }
}

void PendingFile::flush() {
  // A power cut must not leave a file with some pages blank. One that is all blank is refused by every
  // reader.
  constexpr uint64_t page = 4096;
  if (std::exchange(needs_flush_, false) && size_ > page && fdatasync(descriptor_) != 0) cannot_write(path_);
}

void PendingFile::commit() {
  flush();
  // Some file systems report errors only on a close, but the lock must last until the rename.
  const int copy = fcntl(descriptor_, F_DUPFD_CLOEXEC, 0);
  if (copy < 0 || close(copy) != 0) cannot_write(path_);
  if (std::rename(temporary_path_.c_str(), path_.c_str()) != 0) cannot_write(path_);
}

void write_file(const Destination& destination, std::string_view content) {
  PendingFile file(destination);
  file.append(content);
  file.commit();
}

}  // namespace ingot
