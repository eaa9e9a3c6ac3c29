// Opens the library of a pair.
#pragma once

#include <ingot/library.h>

#include <memory>
#include <string>

namespace ingot::runtime {

class SharedLibrary {
 public:
  /// Refuses a file that is truncated, for another architecture, or not one of ours.
  explicit SharedLibrary(const std::string& path);

  [[nodiscard]] const IngotLibrary& table() const { return *table_; }

 private:
  std::unique_ptr<void, int (*)(void*)> handle_;
  const IngotLibrary* table_ = nullptr;
};

}  // namespace ingot::runtime
