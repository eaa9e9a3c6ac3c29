#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace ingot::cli {

/// Texts that lie end to end, at four bytes each beyond their letters.
class Cells {
 public:
  void push_back(std::string_view cell) { starts_.push_back(letters_.append(cell).size()); }
  void shrink_to(size_t count) {
    starts_.resize(count + 1);
    letters_.resize(starts_.back());
  }

  [[nodiscard]] size_t size() const { return starts_.size() - 1; }
  [[nodiscard]] std::string_view operator[](size_t position) const {
    return {letters_.data() + starts_[position], letters_.data() + starts_[position + 1]};
  }

 private:
  std::string letters_;
  std::vector<uint32_t> starts_{0};
};

/// The text of a CSV file, in UTF-8. Each row has a cell for each name of the header.
struct Table {
  static constexpr char no_separator = '\0';

  char separator = no_separator;
  bool came_as_utf8 = true;  ///< if not, a U+FFFD stands for bytes that could not be decoded
  std::vector<std::string> header;
  uint32_t header_line = 0;
  Cells cells;
  std::vector<uint32_t> lines;  ///< where each row begins in the file

  [[nodiscard]] size_t row_count() const { return lines.size(); }
  [[nodiscard]] std::string_view cell(size_t row, size_t column) const {
    return cells[row * header.size() + column];
  }

  /// `line 7, column 2 ("age")`
  [[nodiscard]] std::string place(size_t row, size_t column) const;
  /// Whether a name or a cell has lost letters to another encoding.
  [[nodiscard]] bool is_garbled(std::string_view text) const;
};

inline constexpr const char* encoding_hint = "save the table as UTF-8; Excel calls that \"CSV UTF-8\"";

/// Without the spaces around it.
std::string_view trimmed(std::string_view text);

/// In quotes, and cut short if it is long.
std::string excerpt(std::string_view text);

}  // namespace ingot::cli
