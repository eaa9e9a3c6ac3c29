// Numbers to strings and back, whatever the process's locale.
#include <algorithm>
#include <array>
#include <charconv>
#include <clocale>
#include <cmath>
#include <concepts>
#include <cstdlib>
#include <limits>
#include <optional>
#include <stdexcept>
#include <string>

#include "runtime/text/call.hpp"
#include "runtime/text/whitespace.hpp"

namespace ingot::text {
namespace {

using Digits = std::array<char, 32>;

std::string_view spelling(std::integral auto number, Digits& digits) {
  return {digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr};
}

/// As ONNX Runtime spells it, which is printf's "%.8g" for a float of any width.
std::string_view spelling(double number, Digits& digits) {
  if (std::isnan(number)) return "NaN";
  if (std::isinf(number)) return number < 0 ? "-INF" : "INF";
  char* const start = digits.data();
  return {start, std::to_chars(start, start + digits.size(), number, std::chars_format::general, 8).ptr};
}

/// The start of `string` in quotes, with a "?" for each byte that is not printable ASCII.
std::string excerpt(std::string_view string) {
  constexpr size_t longest = 40;
  std::string shown(string.substr(0, longest));
  std::ranges::replace_if(shown, [](unsigned char byte) { return byte < ' ' || byte > '~'; }, '?');
  return '"' + shown + (string.size() > longest ? "...\"" : "\"");
}

double real_in(const Call& call, std::string_view string) {
  static const locale_t plain = newlocale(LC_ALL_MASK, "C", nullptr);  // glibc's own, which needs no freeing
  const char* start = call.copy_of(string).data();
  char* end = nullptr;
  const double number = strtod_l(start, &end, plain);
  if (string.empty() || end != start + string.size()) {
    throw std::invalid_argument(excerpt(string) + " is not a number");
  }
  return number;
}

/// The number without its sign and its fraction, if that fits.
std::optional<uint64_t> magnitude_in(const Call& call, std::string_view string) {
  // Plain digits are read exactly: a double has too few bits.
  const size_t start = string.starts_with('-') || string.starts_with('+') ? 1 : 0;
  uint64_t whole = 0;
  const auto [stop, error] = std::from_chars(string.data() + start, string.data() + string.size(), whole);
  const std::string_view rest = string.substr(stop - string.data());
  const bool is_fraction =
      rest.starts_with('.') && rest.find_first_not_of("0123456789", 1) == std::string_view::npos;
  if (error == std::errc() && (rest.empty() || is_fraction)) return whole;
  const double real = std::abs(real_in(call, string));
  return real < 0x1p64 ? std::optional(static_cast<uint64_t>(real)) : std::nullopt;
}

/// A negative number wraps into an unsigned type, as in a cast.
template <std::integral Integer>
Integer integer_in(const Call& call, std::string_view string) {
  const std::optional<uint64_t> magnitude = magnitude_in(call, string);
  const bool is_negative = string.starts_with('-');
  const uint64_t largest = is_negative ? uint64_t{1} << 63U : std::numeric_limits<Integer>::max();
  if (!magnitude || *magnitude > largest)
    throw std::out_of_range(excerpt(string) + " does not fit an integer");
  return static_cast<Integer>(is_negative ? -*magnitude : *magnitude);
}

template <class Number>
void spell(const Call& call) {
  Digits digits{};
  std::ranges::transform(call.input<Number>(0), call.output(0).begin(),
                         [&](Number number) { return call.number_of(spelling(number, digits)); });
}

void spell_decimals(const Call& call) {
  std::array<char, 48> digits{};  // a sign, 39 digits, the point and 6 more
  char* const start = digits.data();
  std::ranges::transform(call.input<float>(0), call.output(0).begin(), [&](float number) {
    const char* end = std::to_chars(start, start + digits.size(), number, std::chars_format::fixed, 6).ptr;
    return call.number_of(std::string_view(start, end));
  });
}

template <class Number>
void parse(const Call& call) {
  std::ranges::transform(call.input(0), call.output<Number>(0).begin(), [&](int64_t string) {
    const std::string_view bare = trimmed(call.string_of(string));
    if constexpr (std::integral<Number>) {
      return integer_in<Number>(call, bare);
    } else {
      return real_in(call, bare);
    }
  });
}

constexpr auto& spell_float64 = spell<double>;
constexpr auto& spell_int64 = spell<int64_t>;
constexpr auto& spell_uint64 = spell<uint64_t>;
constexpr auto& parse_float64 = parse<double>;
constexpr auto& parse_int64 = parse<int64_t>;
constexpr auto& parse_uint64 = parse<uint64_t>;

}  // namespace

INGOT_TEXT_FUNCTION(spell_float64)
INGOT_TEXT_FUNCTION(spell_int64)
INGOT_TEXT_FUNCTION(spell_uint64)
INGOT_TEXT_FUNCTION(spell_decimals)
INGOT_TEXT_FUNCTION(parse_float64)
INGOT_TEXT_FUNCTION(parse_int64)
INGOT_TEXT_FUNCTION(parse_uint64)

}  // namespace ingot::text
