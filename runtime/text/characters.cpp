// Works on strings one character at a time.
#include <unicode/utf8.h>

#include <algorithm>
#include <array>

#include "runtime/text/pieces.hpp"

namespace ingot::text {
namespace {

/// The second input lists characters in rising order, and the third what each becomes. Others stay.
void map_characters(const Call& call) {
  call.require_utf8();
  const std::span from = call.input<UChar32>(1);
  const std::span to = call.input<UChar32>(2);
  const auto mapped = [&](UChar32 code) {
    const auto found = std::ranges::lower_bound(from, code);
    return found != from.end() && *found == code ? to[found - from.begin()] : code;
  };
  std::array<UChar32, 128> of_ascii{};
  for (UChar32 code = 0; code < std::ssize(of_ascii); ++code) of_ascii[code] = mapped(code);

  std::ranges::transform(call.input(0), call.output(0).begin(), [&](int64_t number) {
    const std::string_view string = call.string_of(number);
    char* const result = call.scratch(U8_MAX_LENGTH * string.size()).data();
    size_t written = 0;
    for (size_t read = 0; read < string.size();) {
      UChar32 code = 0;
      U8_NEXT_UNSAFE(string, read, code);
      U8_APPEND_UNSAFE(result, written, code < std::ssize(of_ascii) ? of_ascii[code] : mapped(code));
    }
    return call.number_of({result, written});
  });
}

constexpr auto into_characters = [](std::string_view string, const auto& take) {
  for (size_t end = 0; end < string.size();) {
    const size_t start = end;
    U8_FWD_1_UNSAFE(string, end);
    take(string.substr(start, end - start));
  }
};

void cut_into_characters(const Call& call) {
  call.require_utf8();
  cut_into_pieces(call, into_characters);
}

}  // namespace

INGOT_TEXT_FUNCTION(map_characters)
INGOT_TEXT_FUNCTION(cut_into_characters)

}  // namespace ingot::text
