// Reading the fields of a JSON graph, with a refusal for whatever is missing or of the wrong kind.
#pragma once

#include <charconv>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "runtime/os/failure.hpp"

namespace ingot::runtime::json {

using Json = nlohmann::json;

[[noreturn]] void refuse(const auto&... reason) { fail(INGOT_INVALID_ARTIFACT, reason...); }

/// Hashing, reading and running all recurse along the nesting. An If or Loop takes two levels.
inline void check_depth(std::string_view text) {
  constexpr int max_json_depth = 512;
  int64_t depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char letter = text[i];
    if (letter == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (letter == '\\') ++i;
    } else if (letter == '[' || letter == '{') {
      if (++depth > max_json_depth) refuse("it nests deeper than ", max_json_depth, " levels");
    } else if (letter == ']' || letter == '}') {
      --depth;
    }
  }
}

inline const Json& field(const Json& object, const char* key) {
  const auto found = object.find(key);
  if (found == object.end()) refuse("the field \"", key, "\" is missing");
  return *found;
}

inline const std::string& text(const Json& value) { return value.get_ref<const std::string&>(); }

/// The library's own conversion takes a float too, which is undefined if that does not fit.
inline int64_t integer(const Json& value) {
  if (!value.is_number_integer()) refuse("expected an integer, found ", value.type_name());
  return value.get<int64_t>();
}

inline size_t count(const Json& value) {
  if (!value.is_number_unsigned()) refuse("expected a count, found ", value.type_name());
  return value.get<size_t>();
}

/// Many readers of JSON would round 64 bits in a number.
inline uint64_t hexadecimal(const Json& value) {
  const std::string_view digits = text(value);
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

template <typename Read>
auto list(const Json& object, const char* key, Read read) {
  const Json& array = field(object, key);
  if (!array.is_array()) refuse("the field \"", key, "\" is not a list");
  std::vector<std::decay_t<decltype(read(array))>> items;
  items.reserve(array.size());
  for (const Json& item : array) items.push_back(read(item));
  return items;
}

/// JSON has no infinity or NaN, so those are spelled as strings.
inline float real(const Json& value) {
  return value.is_string() ? std::strtof(text(value).c_str(), nullptr) : value.get<float>();
}

}  // namespace ingot::runtime::json
