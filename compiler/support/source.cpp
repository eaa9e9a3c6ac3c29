#include "compiler/support/source.hpp"

#include <algorithm>

#include "compiler/support/error.hpp"
#include "compiler/support/unicode.hpp"

namespace ingot {
namespace {

std::string place_in(std::string_view file, Position position) {
  return fmt::format("{}{}{}:{}", file, file.empty() ? "" : ":", position.line, position.column);
}

}  // namespace

// It goes into a pair's messages, which must not depend on the folder that was compiled in.
std::string Source::place(Position position) const {
  return place_in(std::string_view(path).substr(path.rfind('/') + 1), position);
}

std::string_view Source::line(int number) const {
  std::string_view rest = text;
  for (; number > 1; --number) rest.remove_prefix(std::min(rest.find('\n'), rest.size() - 1) + 1);
  return number == 1 ? rest.substr(0, rest.find_first_of("\r\n")) : std::string_view();
}

void Source::fail(Position position, std::string_view message) const {
  constexpr size_t most_context = 100;  // to either side
  std::string shown(line(position.line));
  const size_t column = std::min<size_t>(std::max(position.column, 1) - 1, shown.size());
  const size_t start = column - std::min(column, most_context);
  shown = shown.substr(start, 2 * most_context);
  std::ranges::replace(shown, '\t', ' ');
  const size_t indent = character_count(shown.substr(0, column - start));
  throw SourceError(
      fmt::format("{}: {}\n  {}\n  {}^", place_in(path, position), message, shown, std::string(indent, ' ')));
}

}  // namespace ingot
