// Reading the fields of a JSON graph, with a refusal for whatever is missing or of the wrong kind.
#pragma once

#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "runtime/plan/json/value.hpp"

namespace ingot::runtime::json {

inline const Json& field(const Json& object, std::string_view key) {
  const Json* found = object.find(key);
  if (found == nullptr) refuse("the field \"", key, "\" is missing");
  return *found;
}

/// False if it is missing.
inline bool flag(const Json& object, std::string_view key) {
  const Json* found = object.find(key);
  return found != nullptr && found->boolean();
}

inline std::string text(const Json& value) { return std::string(value.string()); }
inline int64_t integer(const Json& value) { return value.integer(); }
inline size_t count(const Json& value) { return value.count(); }

/// Many readers of JSON would round 64 bits in a number.
inline uint64_t hexadecimal(const Json& value) {
  const std::string_view digits = value.string();
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), number, 16);
  if (error != std::errc() || end != digits.end()) refuse("expected a hexadecimal number of 64 bits");
  return number;
}

inline uint32_t index_below(size_t limit, const Json& value, const char* what) {
  const size_t index = count(value);
  if (index >= limit) refuse("there is no ", what, " ", index);
  return static_cast<uint32_t>(index);
}

inline std::span<const Json> items(const Json& object, std::string_view key) {
  const Json& array = field(object, key);
  if (!array.is_array()) refuse("the field \"", key, "\" is not a list");
  return array.items();
}

template <typename Read>
auto list(const Json& object, std::string_view key, Read read) {
  const std::span values = items(object, key);
  std::vector<std::invoke_result_t<Read, const Json&>> results;
  results.reserve(values.size());
  for (const Json& value : values) results.push_back(read(value));
  return results;
}

/// JSON has no infinity or NaN, so those are spelled as strings.
inline float real(const Json& value) {
  return value.is_string() ? std::strtof(text(value).c_str(), nullptr) : static_cast<float>(value.real());
}

}  // namespace ingot::runtime::json
