// The values of --json reports. Write-only, so that subcommands need not compile a JSON library each.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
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

  Json();
  Json(bool truth);
  Json(int64_t number);
  Json(uint64_t number);
  Json(std::integral auto number) : Json(static_cast<int64_t>(number)) {}
  /// JSON has no NaN or infinity, so they become null.
  Json(double number);
  Json(std::string_view string);
  Json(const std::string& string) : Json(std::string_view(string)) {}
  Json(const char* string) : Json(std::string_view(string)) {}

  /// The fields keep their order.
  static Json object(const Fields& fields);

  template <class Items, class ToJson = std::identity>
  static Json array(const Items& items, ToJson to_json = {}) {
    std::vector<Json> values;
    for (const auto& item : items) values.emplace_back(to_json(item));
    return array_of(values);
  }

  /// On one line, in ASCII.
  [[nodiscard]] std::string text() const;

 private:
  struct Value;

  static Json array_of(const std::vector<Json>& values);

  std::shared_ptr<Value> value_;
};

/// Prints one object, on one line.
void print_json(const Json::Fields& fields);

}  // namespace ingot::cli
