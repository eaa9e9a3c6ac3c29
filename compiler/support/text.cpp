#include "compiler/support/text.hpp"

#include <fmt/core.h>

#include "compiler/support/unicode.hpp"

namespace ingot {

std::string list_text(std::span<const int64_t> numbers) {
  return fmt::format("[{}]", join(numbers, ", ", [](int64_t number) { return std::to_string(number); }));
}

std::string in_quotes(std::string_view text) {
  std::string result = "\"";
  for (const char letter : text) {
    if (letter == '"' || letter == '\\') result += '\\';
    result += letter;
  }
  return printable(result) + '"';
}

std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace ingot
