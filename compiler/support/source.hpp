// Text that a user wrote, and errors that point into it.
#pragma once

#include <string>
#include <string_view>

namespace ingot {

/// Both count from 1. Line 0 is nowhere.
struct Position {
  int line = 0;
  int column = 0;
};

struct Source {
  std::string path;  ///< may be empty
  std::string text;

  /// "path:line:column"
  [[nodiscard]] std::string place(Position position) const;
  [[nodiscard]] std::string_view line(int number) const;
  /// Throws an Error with the place and the message, and under those the line with a caret.
  [[noreturn]] void fail(Position position, std::string_view message) const;
};

}  // namespace ingot
