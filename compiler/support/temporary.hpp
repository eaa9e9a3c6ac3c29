// Temporary files and folders that do not pile up. Each is locked by its maker, so one that is unlocked was
// left by a process that was killed, and whoever next makes one in that place removes it.
#pragma once

#include <string>
#include <string_view>

namespace ingot {

/// Makes an empty file in the folder of `neighbour`, and sets `path`. Returns a descriptor to write through,
/// which holds the lock, or -1 with `errno` set.
int open_temporary_beside(const std::string& neighbour, std::string& path);

/// A private folder, which is removed with all that it holds.
class TemporaryFolder {
 public:
  /// In TMPDIR, or else in /tmp.
  TemporaryFolder();
  /// In the folder of `neighbour`, so that files can be moved between the two.
  explicit TemporaryFolder(const std::string& neighbour);
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  [[nodiscard]] std::string path_of(std::string_view name) const;
  /// Returns the new file's path.
  [[nodiscard]] std::string write(std::string_view name, std::string_view content) const;

 private:
  std::string path_;
  int descriptor_ = -1;
};

}  // namespace ingot
