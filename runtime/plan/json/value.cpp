#include "runtime/plan/json/value.hpp"

#include <array>

namespace ingot::runtime::json {

double Json::real() const {
  if (kind_ == Kind::count) return static_cast<double>(count());
  if (kind_ == Kind::negative) return static_cast<double>(integer());
  if (kind_ != Kind::real) refuse_as("a number");
  return as_real;
}

std::span<const Member> Json::members() const {
  if (kind_ != Kind::object) refuse_as("an object");
  return {as_members, size_};
}

const Json* Json::find(std::string_view key) const {
  if (kind_ != Kind::object) return nullptr;
  for (const Member& member : members()) {
    if (member.key == key) return &member.value;
  }
  return nullptr;
}

void Json::refuse_as(const char* expected) const {
  static constexpr std::array kind_names{"null",    "a boolean", "an integer", "a negative integer",
                                         "a float", "a string",  "a list",     "an object"};
  refuse("it is malformed: expected ", expected, ", found ", kind_names[static_cast<size_t>(kind_)]);
}

}  // namespace ingot::runtime::json
