// A value in a JSON graph. It is a view of what its Document holds.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "runtime/os/failure.hpp"

namespace ingot::runtime::json {

[[noreturn]] void refuse(const auto&... reason) { fail(INGOT_INVALID_ARTIFACT, reason...); }

struct Member;

class Json {
 public:
  /// An integer is a `count` unless it is negative.
  enum class Kind : uint8_t { null, boolean, count, negative, real, string, array, object };

  Json() = default;
  explicit Json(bool truth) : kind_(Kind::boolean), as_bits(truth) {}
  explicit Json(uint64_t count) : kind_(Kind::count), as_bits(count) {}
  explicit Json(int64_t integer)
      : kind_(integer < 0 ? Kind::negative : Kind::count), as_bits(static_cast<uint64_t>(integer)) {}
  explicit Json(double real) : kind_(Kind::real), as_real(real) {}
  explicit Json(std::string_view text) : kind_(Kind::string), size_(text.size()), as_text(text.data()) {}
  explicit Json(std::span<const Json> items)
      : kind_(Kind::array), size_(items.size()), as_items(items.data()) {}
  explicit Json(std::span<const Member> members);

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] bool is_integer() const { return kind_ == Kind::count || kind_ == Kind::negative; }
  [[nodiscard]] bool is_string() const { return kind_ == Kind::string; }
  [[nodiscard]] bool is_array() const { return kind_ == Kind::array; }

  // Each of these refuses a value of another kind.

  [[nodiscard]] bool boolean() const {
    if (kind_ != Kind::boolean) refuse_as("a boolean");
    return as_bits != 0;
  }
  [[nodiscard]] uint64_t count() const {
    if (kind_ != Kind::count) refuse_as("a count");
    return as_bits;
  }
  [[nodiscard]] int64_t integer() const {
    if (!is_integer()) refuse_as("an integer");
    return static_cast<int64_t>(as_bits);
  }
  /// Takes an integer too.
  [[nodiscard]] double real() const;
  [[nodiscard]] std::string_view string() const {
    if (!is_string()) refuse_as("a string");
    return {as_text, size_};
  }
  [[nodiscard]] std::span<const Json> items() const {
    if (!is_array()) refuse_as("a list");
    return {as_items, size_};
  }
  [[nodiscard]] std::span<const Member> members() const;

  /// The first member with that key. Null if there is none, or this is no object.
  [[nodiscard]] const Json* find(std::string_view key) const;
  [[nodiscard]] bool contains(std::string_view key) const { return find(key) != nullptr; }

  [[noreturn]] void refuse_as(const char* expected) const;

 private:
  Kind kind_ = Kind::null;
  uint32_t size_ = 0;
  union {
    uint64_t as_bits = 0;
    double as_real;
    const char* as_text;
    const Json* as_items;
    const Member* as_members;
  };
};

struct Member {
  std::string_view key;
  Json value;
};

inline Json::Json(std::span<const Member> members)
    : kind_(Kind::object), size_(members.size()), as_members(members.data()) {}

}  // namespace ingot::runtime::json
