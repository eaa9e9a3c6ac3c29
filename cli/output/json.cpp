#include "cli/output/json.hpp"

#include <nlohmann/json.hpp>

#include "cli/output/console.hpp"

namespace ingot::cli {

Json::Json(double number) : text_(nlohmann::json(number).dump()) {}

// In ASCII, because JSON would let DEL and Unicode's control characters through to a terminal.
Json::Json(std::string_view string)
    : text_(nlohmann::json(string).dump(-1, ' ', true, nlohmann::json::error_handler_t::replace)) {}

Json Json::object(const Fields& fields) {
  const auto field_text = [](const auto& field) {
    return Json(field.first).text() + ": " + field.second.text();
  };
  return from_text("{" + join(fields, ", ", field_text) + "}");
}

Json Json::from_text(std::string text) {
  Json value;
  value.text_ = std::move(text);
  return value;
}

void print_json(const Json::Fields& fields) { print_result(Json::object(fields).text() + '\n'); }

}  // namespace ingot::cli
