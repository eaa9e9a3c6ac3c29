#include "compiler/safety/access_position.hpp"

#include <algorithm>
#include <cctype>

#include "compiler/safety/bounds.hpp"

namespace ingot {
namespace {

struct Spelling {
  size_t start = 0;
  std::string text;  ///< from the name to its closing bracket, without spaces
};

/// Each different way in which `line` indexes `buffer`, at its first place.
std::vector<Spelling> spellings_of(const std::string& buffer, std::string_view line) {
  std::vector<Spelling> spellings;
  for (size_t at = 0; (at = line.find(buffer + "[", at)) != std::string_view::npos; ++at) {
    const auto before = static_cast<unsigned char>(at == 0 ? ' ' : line[at - 1]);
    if (std::isalnum(before) != 0 || before == '_' || before == '.') continue;
    std::string text;
    int depth = 0;
    for (const char letter : line.substr(at)) {
      if (letter != ' ') text += letter;
      if (letter == '[') ++depth;
      if (letter == ']' && --depth == 0) break;
    }
    if (std::ranges::count(spellings, text, &Spelling::text) == 0) spellings.push_back({at, text});
  }
  return spellings;
}

}  // namespace

Position position_of(Expr access, const Stmt& stmt, const Source& source) {
  const std::string_view line = source.line(stmt.position.line);
  const std::vector<Spelling> spellings = spellings_of(access->name, line.substr(0, line.find('#')));
  if (spellings.empty()) return stmt.position;

  Exprs accesses = accesses_of(stmt);
  std::erase_if(accesses, [&](Expr other) { return other->name != access->name; });
  if (std::erase(accesses, stmt.target) > 0) accesses.insert(accesses.begin(), stmt.target);
  const size_t place = std::ranges::find(accesses, access) - accesses.begin();
  return {stmt.position.line, static_cast<int>(spellings[std::min(place, spellings.size() - 1)].start) + 1};
}

}  // namespace ingot
