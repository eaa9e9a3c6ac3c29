// The one exception of the runtime. api.cpp turns it into a status and a message.
#pragma once

#include <ingot/ingot.h>

#include <concepts>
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

inline void append(std::string& text, std::string_view piece) { text += piece; }
void append(std::string& text, std::integral auto number) { text += std::to_string(number); }

/// Strings and integers, one after another.
std::string concat(const auto&... pieces) {
  std::string text;
  (append(text, pieces), ...);
  return text;
}

std::string join(const auto& items, std::string_view separator) {
  std::string text;
  std::string_view before;
  for (const auto& item : items) {
    text += before;
    append(text, item);
    before = separator;
  }
  return text;
}

[[noreturn, gnu::cold, gnu::noinline]] void fail(IngotStatus status, const auto&... pieces) {
  throw Failure(status, concat(pieces...));
}

}  // namespace ingot::runtime
