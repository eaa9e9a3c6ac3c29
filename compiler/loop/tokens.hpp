// The words of the loop IR's text form, and a cursor over them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ingot {

struct Token {
  enum class Kind : uint8_t {
    word,  ///< a keyword, a name or a "$0"
    quoted_name,
    number,
    string,
    symbol,  ///< the end of a line is the symbol "\n"
    end,
  };

  Kind kind = Kind::end;
  std::string text;  ///< with any quotes and escapes undone
  size_t line = 1;
  size_t column = 1;

  /// Whether it is this keyword or symbol.
  [[nodiscard]] bool is(std::string_view wanted) const {
    return (kind == Kind::word || kind == Kind::symbol) && text == wanted;
  }
  /// Throws an Error that starts with "line:column: ".
  [[noreturn]] void fail(std::string_view message) const;
  [[noreturn]] void fail_expecting(std::string_view what) const;
};

class Tokens {
 public:
  /// Leaves out blank lines, and comments from "#" on.
  explicit Tokens(std::string_view text);

  [[nodiscard]] const Token& peek(size_t ahead = 0) const;
  const Token& take();
  /// Takes the next token if it is this keyword or symbol.
  bool accept(std::string_view wanted);
  void expect(std::string_view wanted);
  const Token& take_name();

  [[nodiscard]] size_t position() const { return position_; }
  void go_to(size_t position) { position_ = position; }

 private:
  std::vector<Token> tokens_;
  size_t position_ = 0;
};

}  // namespace ingot
