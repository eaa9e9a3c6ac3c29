// Opens the library of a pair.
#pragma once

#include <ingot/library.h>

#include <memory>

#include "runtime/os/file.hpp"
#include "runtime/plan/plan.hpp"

namespace ingot::runtime {

struct FileRange {
  size_t offset = 0;
  size_t bytes = 0;
};

/// Where the file says that its weights are. It refuses what SharedLibrary does before it loads one.
FileRange weights_segment(const File& library);

class SharedLibrary {
 public:
  /// Refuses a file that is truncated, for another architecture, or not one of ours. Given `checksums`, it
  /// also refuses one whose code does not have them.
  SharedLibrary(const PairPaths& paths, const Checksums* checksums);

  [[nodiscard]] const IngotLibrary& table() const { return *table_; }
  /// Reads a byte of each page of its code and weights.
  void prefault() const;

 private:
  std::unique_ptr<void, int (*)(void*)> handle_;
  const IngotLibrary* table_ = nullptr;
};

}  // namespace ingot::runtime
