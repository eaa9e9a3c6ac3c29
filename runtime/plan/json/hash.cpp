#include "runtime/plan/json/hash.hpp"

#include <array>
#include <charconv>
#include <ingot/fnv1a.hpp>
#include <nlohmann/json.hpp>
#include <span>
#include <string_view>

namespace ingot::runtime::json {
namespace {

// Each of these continues `hash` with the text that nlohmann::json::dump would write.

uint64_t add(uint64_t hash, char letter) { return fnv1a({&letter, 1}, hash); }

uint64_t add_escaped(uint64_t hash, char letter) {
  constexpr std::string_view special = "\"\\\b\f\n\r\t";
  constexpr std::string_view abbreviations = "\"\\bfnrt";
  constexpr std::string_view digits = "0123456789abcdef";
  const size_t position = special.find(letter);
  if (position != std::string_view::npos) return add(add(hash, '\\'), abbreviations[position]);
  return add(add(fnv1a("\\u00", hash), digits[letter / 16]), digits[letter % 16]);
}

uint64_t add_string(uint64_t hash, std::string_view text) {
  hash = add(hash, '"');
  for (const char letter : text) {
    const bool is_plain = static_cast<unsigned char>(letter) >= ' ' && letter != '"' && letter != '\\';
    hash = is_plain ? add(hash, letter) : add_escaped(hash, letter);
  }
  return add(hash, '"');
}

uint64_t add_integer(uint64_t hash, auto number) {
  std::array<char, 20> digits;
  return fnv1a({digits.begin(), std::to_chars(digits.begin(), digits.end(), number).ptr}, hash);
}

/// Its digits are not always those of std::to_chars, and the rest of `dump` would be dead weight here.
uint64_t add_real(uint64_t hash, double number) {
  std::array<char, 64> digits;
  return fnv1a({digits.begin(), nlohmann::detail::to_chars(digits.begin(), digits.end(), number)}, hash);
}

uint64_t add_value(uint64_t hash, const Json& value);

uint64_t add_list(uint64_t hash, std::span<const Json> items) {
  hash = add(hash, '[');
  for (const Json& item : items) {
    if (&item != items.data()) hash = add(hash, ',');
    hash = add_value(hash, item);
  }
  return add(hash, ']');
}

uint64_t add_object(uint64_t hash, std::span<const Member> members) {
  hash = add(hash, '{');
  for (const Member& member : members) {
    if (&member != members.data()) hash = add(hash, ',');
    hash = add_value(add(add_string(hash, member.key), ':'), member.value);
  }
  return add(hash, '}');
}

uint64_t add_value(uint64_t hash, const Json& value) {
  switch (value.kind()) {
    case Json::Kind::null: break;
    case Json::Kind::boolean: return fnv1a(value.boolean() ? "true" : "false", hash);
    case Json::Kind::count: return add_integer(hash, value.count());
    case Json::Kind::negative: return add_integer(hash, value.integer());
    case Json::Kind::real: return add_real(hash, value.real());
    case Json::Kind::string: return add_string(hash, value.string());
    case Json::Kind::array: return add_list(hash, value.items());
    case Json::Kind::object: return add_object(hash, value.members());
  }
  return fnv1a("null", hash);
}

}  // namespace

uint64_t hash_of(const Document& graph) { return add_value(fnv1a(""), graph.root()); }

}  // namespace ingot::runtime::json
