#include "compiler/plan/standalone/identifiers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <sstream>

namespace ingot {
namespace {

constexpr auto reserved_words =
    // The keywords of C and C++
    "alignas alignof and and_eq asm auto bitand bitor bool break case catch char char16_t char32_t char8_t "
    "class "
    "co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue "
    "decltype "
    "default delete do double dynamic_cast else enum explicit export extern false float for friend goto if "
    "inline "
    "int long mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public "
    "register reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast "
    "struct switch template this thread_local throw true try typedef typeid typename typeof typeof_unqual "
    "union "
    "unsigned using virtual void volatile wchar_t while xor xor_eq "
    // The types that the header uses
    "int16_t int32_t int64_t int8_t size_t uint16_t uint32_t uint64_t uint8_t "
    // Macros of the C library, of compilers and of windows.h
    "cdecl complex errno far hyper imaginary interface linux near noreturn pascal small stderr stdin stdout "
    "unix";

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool is_digit(char c) { return c >= '0' && c <= '9'; }

}  // namespace

std::string identifier_of(std::string_view name, std::string_view noun) {
  std::string identifier;
  for (const char c : name) {
    const bool is_kept = is_letter(c) || is_digit(c);
    if (is_kept || (!identifier.empty() && identifier.back() != '_')) identifier += is_kept ? c : '_';
  }
  if (identifier.empty() || !is_letter(identifier[0])) identifier = fmt::format("{}_{}", noun, identifier);
  if (identifier.back() == '_') identifier.pop_back();
  return identifier;
}

Identifiers::Identifiers() {
  std::istringstream words(reserved_words);
  for (std::string word; words >> word;) uses_[word] = 1;
}

std::string Identifiers::take(std::string_view name, std::string_view noun) {
  constexpr size_t longest = 96;
  std::string stem = identifier_of(name.substr(0, longest), noun);
  std::ranges::transform(stem, stem.begin(), [](char c) { return static_cast<char>(std::tolower(c)); });
  std::string identifier = stem;
  while (!uses_.try_emplace(identifier, 1).second) identifier = fmt::format("{}_{}", stem, ++uses_[stem]);
  return identifier;
}

}  // namespace ingot
