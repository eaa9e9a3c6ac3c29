#include "cli/tensors/table/table.hpp"

#include <fmt/core.h>

#include "compiler/support/text.hpp"

namespace ingot::cli {

std::string Table::place(size_t row, size_t column) const {
  return fmt::format("line {}, column {} ({})", lines[row], column + 1, excerpt(header[column]));
}

bool Table::is_garbled(std::string_view text) const {
  return !came_as_utf8 && text.find("\uFFFD") != std::string_view::npos;
}

std::string_view trimmed(std::string_view text) {
  constexpr std::string_view no_break_space = "\u00A0";
  const auto is_space = [](char letter) { return letter == ' ' || letter == '\t'; };
  while (!text.empty()) {
    if (is_space(text.front())) {
      text.remove_prefix(1);
    } else if (is_space(text.back())) {
      text.remove_suffix(1);
    } else if (text.starts_with(no_break_space)) {
      text.remove_prefix(no_break_space.size());
    } else if (text.ends_with(no_break_space)) {
      text.remove_suffix(no_break_space.size());
    } else {
      break;
    }
  }
  return text;
}

std::string excerpt(std::string_view text) {
  constexpr size_t most_bytes = 60;
  return in_quotes(text.substr(0, most_bytes)) + (text.size() > most_bytes ? "..." : "");
}

}  // namespace ingot::cli
