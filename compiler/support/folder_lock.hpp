#pragma once

#include <string>

namespace ingot {

/// While it lives, other processes wait for theirs. It locks a file that it makes and removes: NFS cannot
/// lock a folder, and a script may hold the folder's own lock around this process.
class FolderLock {
 public:
  /// For the folder of `neighbour`.
  explicit FolderLock(const std::string& neighbour);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

 private:
  std::string path_;
  int descriptor_ = -1;
};

}  // namespace ingot
