// Changes to a kernel file that often leave it well formed, and so reach past the parser.
#pragma once

#include <array>
#include <cctype>
#include <random>
#include <string>
#include <string_view>
#include <vector>

namespace ingot {

/// Words, and single other characters.
inline std::vector<std::string_view> pieces_of(std::string_view text) {
  const auto is_in_word = [](unsigned char letter) {
    return std::isalnum(letter) != 0 || letter == '_' || letter == '.';
  };
  std::vector<std::string_view> pieces;
  for (size_t at = 0; at < text.size(); at += pieces.back().size()) {
    size_t end = at + 1;
    while (is_in_word(text[at]) && end < text.size() && is_in_word(text[end])) ++end;
    pieces.push_back(text.substr(at, end - at));
  }
  return pieces;
}

/// `text` with a name, number or operator replaced by another, or with one of its lines in a second place.
inline std::string mutated(std::string_view text, uint64_t seed) {
  constexpr auto numbers = std::to_array<std::string_view>(
      {"0", "1", "-1", "3", "64", "129", "0.5", "2147483648", "9223372036854775807"});
  constexpr auto operators = std::to_array<std::string_view>({"+", "-", "*", "/", "%", "<", "==", "&"});
  constexpr auto calls =
      std::to_array<std::string_view>({"int8(", "bool(", "float16(", "index(", "abs(", "lanes_add(",
                                       "max(1, ", "splat(2, 4) * (", "ramp(0, 1, 4) + (", "sum(q in 3: "});
  std::mt19937_64 random(seed);
  const auto pick = [&](const auto& items) { return items[random() % items.size()]; };
  const auto starts_with = [](std::string_view piece, auto is_kind) {
    return is_kind(static_cast<unsigned char>(piece[0])) != 0;
  };
  const std::vector<std::string_view> pieces = pieces_of(text);
  for (size_t attempt = 0; attempt < pieces.size(); ++attempt) {
    const std::string_view old = pick(pieces);
    const std::string_view other = pick(pieces);
    const auto with = [&](std::string_view replacement) {
      return std::string(text).replace(old.data() - text.data(), old.size(), replacement);
    };
    if (old == "\n") {
      const std::string_view line = text.substr(text.rfind('\n', other.data() - text.data()) + 1);
      return with("\n" + std::string(line.substr(0, line.find('\n'))) + "\n");
    }
    if (std::string_view("+-*/%").find(old) != std::string_view::npos) return with(pick(operators));
    if (!starts_with(old, isalnum) || !starts_with(other, isalnum)) continue;
    if (random() % 4 == 0) return with(std::string(pick(calls)).append(old).append(")"));
    return with(starts_with(other, isdigit) || random() % 4 == 0 ? pick(numbers) : other);
  }
  return std::string(text);
}

}  // namespace ingot
