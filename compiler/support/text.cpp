#include "compiler/support/text.hpp"

#include <fmt/core.h>

namespace ingot {

std::string list_text(std::span<const int64_t> numbers) {
  return fmt::format("[{}]", join(numbers, ", ", [](int64_t number) { return std::to_string(number); }));
}

std::string in_quotes(std::string_view text) {
  std::string result = "\"";
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (byte < 0x20 || byte == 0x7f) {
      result += fmt::format("\\x{:02x}", byte);
    } else {
      if (letter == '"' || letter == '\\') result += '\\';
      result += letter;
    }
  }
  return result + '"';
}

std::string counted(size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

}  // namespace ingot
