// Parses a JSON graph. Strings stay in the text and the rest goes into one arena, so no value allocates.
#pragma once

#include <memory_resource>
#include <string>

#include "runtime/os/file.hpp"
#include "runtime/plan/json/value.hpp"

namespace ingot::runtime::json {

class Document {
 public:
  /// Refuses what is not JSON in UTF-8, nests too deeply, or has a key twice in one object.
  explicit Document(const File& file);

  /// The members of each object are sorted by key.
  [[nodiscard]] const Json& root() const { return root_; }

 private:
  std::string text_;
  std::pmr::monotonic_buffer_resource arena_;
  Json root_;
};

}  // namespace ingot::runtime::json
