#include "compiler/support/unicode.hpp"

#include "compiler/support/error.hpp"
#include "tests/compiler/helpers.hpp"

namespace ingot {
namespace {

TEST_CASE("unicode: characters of every length go to UTF-8 and back") {
  const std::u32string codes{U'a', 0, 0xe9, 0x20ac, 0x10ffff};
  const std::string bytes("a\0\xc3\xa9\xe2\x82\xac\xf4\x8f\xbf\xbf", 11);
  CHECK(to_utf8(codes) == bytes);
  CHECK((to_utf32(bytes) == codes));
  CHECK(character_count(bytes) == codes.size());
  CHECK_THROWS_AS(to_utf8(std::u32string{0x110000}), Error);
}

TEST_CASE("unicode: malformed bytes are refused, and shown escaped") {
  for (const auto& [bytes, shown] : std::initializer_list<std::pair<std::string, std::string>>{
           {"\x80z", R"(\x80z)"},                        // a continuation alone
           {"\xe2\x82z", R"(\xe2\x82z)"},                // cut short
           {"z\xe2\x82", R"(z\xe2\x82)"},                // likewise, at the end
           {"\xc0\xaf", R"(\xc0\xaf)"},                  // longer than it need be
           {"\xed\xa0\x80", R"(\xed\xa0\x80)"},          // a surrogate
           {"\xf4\x90\x80\x80", R"(\xf4\x90\x80\x80)"},  // past the last code
       }) {
    CHECK_THROWS_AS(to_utf32(bytes), Error);
    CHECK(printable(bytes) == shown);
  }
}

TEST_CASE("unicode: only what could drive a terminal or move a line is escaped") {
  CHECK(printable("\xc3\xa9\x1b\n\xc2\x9b\xe2\x80\xa8") ==
        "\xc3\xa9" + std::string(R"(\x1b\x0a\xc2\x9b\xe2\x80\xa8)"));
}

}  // namespace
}  // namespace ingot
