#include "compiler/support/json_field.hpp"

#include <nlohmann/json.hpp>

namespace ingot {

std::optional<std::string> json_field(std::string_view text, const std::string& name) {
  using Json = nlohmann::json;
  const auto is_shallow = [](int depth, Json::parse_event_t, const Json&) { return depth <= 1; };
  const Json object = Json::parse(text, is_shallow, /*allow_exceptions=*/false);
  return object.contains(name) ? std::optional(object[name].dump()) : std::nullopt;
}

}  // namespace ingot
