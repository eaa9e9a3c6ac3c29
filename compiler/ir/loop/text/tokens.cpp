#include "compiler/ir/loop/text/tokens.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "compiler/support/text.hpp"

namespace ingot {
namespace {

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

bool continues_word(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_' || letter == '.';
}

/// Undoes `in_quotes` at the start of `rest`, into the token. Gives how many bytes that took.
size_t read_string(std::string_view rest, Token& token) {
  size_t at = 1;
  while (at < rest.size() && rest[at] != '"') {
    unsigned char byte = rest[at];
    if (rest.substr(at).starts_with("\\x")) {
      const std::string_view digits = rest.substr(at + 2, 2);
      const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), byte, 16).ptr;
      if (end - digits.data() != 2) token.fail("\\x must be followed by two hexadecimal digits");
      at += 3;
    } else if (byte == '\\' && at + 1 < rest.size()) {
      byte = rest[++at];
    }
    token.text += static_cast<char>(byte);
    ++at;
  }
  if (at >= rest.size()) token.fail("a string has no end");
  return at + 1;
}

/// Fills in the token that starts `rest`, the rest of a line. Gives how many bytes it took.
size_t read_token(std::string_view rest, Token& token) {
  if (rest.starts_with('"')) {
    token.kind = Token::Kind::string;
    return read_string(rest, token);
  }
  if (rest.starts_with("`\"")) {
    token.kind = Token::Kind::quoted_name;
    const size_t length = 1 + read_string(rest.substr(1), token);
    if (!rest.substr(length).starts_with('`')) token.fail("a quoted name has no end");
    return length + 1;
  }
  size_t length = 1;
  if (continues_word(rest[0]) || rest[0] == '$') {
    token.kind = is_digit(rest[0]) ? Token::Kind::number : Token::Kind::word;
    const auto signs_exponent = [&](size_t at) {
      return is_digit(rest[0]) && rest[at - 1] == 'e' && (rest[at] == '+' || rest[at] == '-');
    };
    while (length < rest.size() && (continues_word(rest[length]) || signs_exponent(length))) ++length;
  } else {
    token.kind = Token::Kind::symbol;
    if (rest.size() > 1 && rest[1] == '=' && std::string_view("=!<>").find(rest[0]) != std::string_view::npos)
      length = 2;
  }
  token.text = rest.substr(0, length);
  return length;
}

std::string described(std::string_view text) {
  return text == "\n" ? "the end of the line" : in_quotes(text);
}

}  // namespace

std::string Token::list_entry(size_t number) const {
  return fmt::format("{}{}", text.substr(0, text.size() - 2), number);
}

void Token::fail(std::string_view message) const { source->fail(position, message); }

void Token::fail_expecting(std::string_view what) const {
  fail(fmt::format("expected {}, not {}", what, kind == Kind::end ? "the end of the text" : described(text)));
}

Tokens::Nesting::Nesting(Tokens& tokens) : depth_(tokens.depth_) {
  constexpr int deepest = 200;
  if (depth_ == deepest) tokens.peek().fail("the text is nested too deeply");
  ++depth_;
}

Tokens::Tokens(std::shared_ptr<const Source> source) : source_(std::move(source)) {
  std::vector<Token> tokens;
  std::string_view text = source_->text;
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);  // a byte order mark
  int number = 1;
  int open_brackets = 0;
  for (; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (const size_t stray = line.find('\r'); line.find_first_not_of('\r', stray) != std::string_view::npos) {
      source_->fail({number, static_cast<int>(stray + 1)}, "a line must end in LF or CRLF, not in CR alone");
    }
    const auto position_of = [&](size_t at) { return Position{number, static_cast<int>(at + 1)}; };
    size_t end = 0;
    for (size_t at = 0;
         (at = line.find_first_not_of(" \t\r", end)) != std::string_view::npos && line[at] != '#';) {
      Token& token = tokens.emplace_back(Token{.position = position_of(at), .source = source_.get()});
      end = at + read_token(line.substr(at), token);
      if (token.is("(") || token.is("[")) ++open_brackets;
      if (token.is(")") || token.is("]")) open_brackets = std::max(open_brackets - 1, 0);
    }
    if (end > 0 && open_brackets == 0)
      tokens.push_back({Token::Kind::symbol, "\n", position_of(end), source_.get()});
  }
  tokens.push_back({.position = {number, 1}, .source = source_.get()});
  tokens_ = std::make_shared<const std::vector<Token>>(std::move(tokens));
}

const Token& Tokens::peek(size_t ahead) const {
  return (*tokens_)[std::min(position_ + ahead, tokens_->size() - 1)];
}

const Token& Tokens::take() {
  const Token& token = peek();
  ++position_;
  return token;
}

bool Tokens::accept(std::string_view wanted) {
  const bool is_there = peek().is(wanted);
  if (is_there) ++position_;
  return is_there;
}

void Tokens::expect(std::string_view wanted) {
  if (!accept(wanted)) peek().fail_expecting(described(wanted));
}

const Token& Tokens::take_name() {
  if (!peek().is_name()) peek().fail_expecting("a name");
  return take();
}

}  // namespace ingot
