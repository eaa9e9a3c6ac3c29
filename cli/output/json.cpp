#include "cli/output/json.hpp"

#include <nlohmann/json.hpp>

#include "cli/output/console.hpp"

namespace ingot::cli {

struct Json::Value {
  nlohmann::ordered_json json;
};

Json::Json() : value_(std::make_shared<Value>()) {}
Json::Json(bool truth) : Json() { value_->json = truth; }
Json::Json(int64_t number) : Json() { value_->json = number; }
Json::Json(uint64_t number) : Json() { value_->json = number; }
Json::Json(double number) : Json() { value_->json = number; }
Json::Json(std::string_view string) : Json() { value_->json = string; }

Json Json::object(const Fields& fields) {
  Json result;
  auto& json = result.value_->json = nlohmann::ordered_json::object();
  for (const auto& [name, field] : fields) json[name] = field.value_->json;
  return result;
}

Json Json::array_of(const std::vector<Json>& values) {
  Json result;
  auto& json = result.value_->json = nlohmann::ordered_json::array();
  for (const Json& value : values) json.push_back(value.value_->json);
  return result;
}

std::string Json::text() const {
  // In ASCII, because JSON would let DEL and Unicode's control characters through to a terminal.
  std::string text = value_->json.dump(0, ' ', true, nlohmann::json::error_handler_t::replace);
  // The library puts spaces only between lines, and people read reports too.
  for (size_t comma = 0; (comma = text.find(",\n", comma)) != std::string::npos;) text[++comma] = ' ';
  std::erase(text, '\n');
  return text;
}

void print_json(const Json::Fields& fields) { print_result(Json::object(fields).text() + '\n'); }

}  // namespace ingot::cli
