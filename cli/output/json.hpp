// The values of --json reports. Write-only, so that subcommands need not compile a JSON library each.
#pragma once

#include <concepts>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "compiler/support/text.hpp"

namespace ingot::cli {

/// Fields are only ever added to reports, and that does not raise it.
inline constexpr int reports_version = 1;

class Json {
 public:
  using Fields = std::vector<std::pair<std::string, Json>>;

  Json() = default;
  Json(bool truth) : text_(truth ? "true" : "false") {}
  Json(std::integral auto number) : text_(std::to_string(number)) {}
  /// JSON has no NaN or infinity, so they become null.
  Json(double number);
  Json(std::string_view string);
  Json(const std::string& string) : Json(std::string_view(string)) {}
  Json(const char* string) : Json(std::string_view(string)) {}

  static Json object(const Fields& fields);

  template <class Items, class ToJson = std::identity>
  static Json array(const Items& items, ToJson to_json = {}) {
    return from_text("[" + join(items, ", ", [&](const auto& item) { return Json(to_json(item)).text(); }) +
                     "]");
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  static Json from_text(std::string text);

  std::string text_ = "null";
};

/// Prints one object, on one line.
void print_json(const Json::Fields& fields);

}  // namespace ingot::cli
