// The one exception of the runtime. api.cpp turns it into a status and a message.
#pragma once

#include <ingot/ingot.h>

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>

namespace ingot::runtime {

class Failure : public std::runtime_error {
 public:
  Failure(IngotStatus status, const std::string& message) : std::runtime_error(message), status_(status) {}
  [[nodiscard]] IngotStatus status() const { return status_; }

 private:
  IngotStatus status_;
};

/// A string or an integer in a message. Messages go through a list of these, since code of its own for each
/// would be an eighth of the runtime.
class Piece {
 public:
  Piece(const char* text) : Piece(std::string_view(text)) {}
  Piece(const std::string& text) : Piece(std::string_view(text)) {}
  Piece(std::string_view text) : text_(text.empty() ? "" : text.data()), number_(text.size()) {}
  Piece(std::signed_integral auto number) : number_(static_cast<uint64_t>(number)), is_signed_(true) {}
  Piece(std::unsigned_integral auto number) : number_(number) {}

  void append_to(std::string& message) const;

 private:
  const char* text_ = nullptr;
  uint64_t number_;  // or the text's length
  bool is_signed_ = false;
};

std::string concat_pieces(std::initializer_list<Piece> pieces);
[[noreturn]] void fail_with(IngotStatus status, std::initializer_list<Piece> pieces);

/// Strings and integers, one after another.
std::string concat(const auto&... pieces) { return concat_pieces({pieces...}); }

std::string join(const auto& items, std::string_view separator) {
  std::string text;
  std::string_view before;
  for (const auto& item : items) {
    text += before;
    Piece(item).append_to(text);
    before = separator;
  }
  return text;
}

[[noreturn, gnu::cold, gnu::noinline]] void fail(IngotStatus status, const auto&... pieces) {
  fail_with(status, {pieces...});
}

}  // namespace ingot::runtime
