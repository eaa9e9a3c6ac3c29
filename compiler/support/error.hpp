// The two ways a compile fails: the user's input is refused (exit 1), or Ingot has a bug (exit 70).
#pragma once

#include <fmt/core.h>
#include <source_location>
#include <stdexcept>
#include <string>
#include <utility>

namespace ingot {

/// A model, file or flag that Ingot refuses. The message names the cause; the hint says what to do.
class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, std::string hint = {})
      : std::runtime_error(message), hint_(std::move(hint)) {}

  [[nodiscard]] const std::string& hint() const { return hint_; }

  /// The same error, with `context` in front.
  [[nodiscard]] Error within(const std::string& context) const {
    return Error(context + ": " + what(), hint_);
  }

 private:
  std::string hint_;
};

/// A broken invariant: never the user's fault.
class Bug : public std::logic_error {
 public:
  explicit Bug(const std::string& fault, std::string_view where = {})
      : std::logic_error(where.empty() ? fault : fmt::format("{} ({})", fault, where)),
        length_(fault.size()) {}

  /// The message without the place in Ingot's source.
  [[nodiscard]] std::string_view fault() const { return {what(), length_}; }

 private:
  size_t length_;
};

/// An Error that already points into a user's text.
class SourceError : public Error {
 public:
  using Error::Error;
};

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

[[noreturn]] void bug(std::string_view what, std::source_location where = std::source_location::current());

inline void invariant(bool holds, std::string_view what,
                      std::source_location where = std::source_location::current()) {
  if (!holds) bug(what, where);
}

/// Gives what `action` does. An Error that it throws gets `context` in front.
auto with_context(const std::string& context, const auto& action) try {
  return action();
} catch (const Error& error) {
  throw error.within(context);
}

}  // namespace ingot
