#include "cli/commands/options/config.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "compiler/support/error.hpp"
#include "compiler/support/files.hpp"
#include "compiler/support/text.hpp"
#include "compiler/support/unicode.hpp"

namespace ingot::cli {
namespace {

using nlohmann::json;

enum class Kind : uint8_t { truth, integer, number, text, texts, path, paths, sizes, shapes };

struct Key {
  std::string_view name;
  Kind kind;
};

constexpr auto keys = std::to_array<Key>({
    {"bind", Kind::path},
    {"cache", Kind::texts},
    {"calibration", Kind::paths},
    {"checked", Kind::truth},
    {"choices", Kind::path},
    {"dim", Kind::sizes},
    {"disabled-pass", Kind::texts},
    {"dump-code", Kind::texts},
    {"emit", Kind::text},
    {"force", Kind::truth},
    {"input-shapes", Kind::shapes},
    {"kernels", Kind::paths},
    {"link", Kind::paths},
    {"max-error", Kind::number},
    {"only-output", Kind::texts},
    {"opt-level", Kind::integer},
    {"optimize", Kind::text},
    {"overridable", Kind::texts},
    {"quantize", Kind::text},
    {"save-choices", Kind::path},
    {"separate-dim", Kind::texts},
    {"skip-padding", Kind::text},
    {"state", Kind::texts},
    {"target", Kind::text},
    {"tuning-records", Kind::paths},
    {"weights", Kind::text},
});

void expect(bool holds, std::string_view wanted, const json& given) {
  if (holds) return;
  refuse("expected {}, given {}", wanted,
         given.is_structured() ? fmt::format("an {}", given.type_name()) : given.dump());
}

const json& checked(const json& value, json::value_t type, std::string_view wanted) {
  expect(value.type() == type, wanted, value);
  return value;
}

std::string text_of(const json& value) {
  auto text = checked(value, json::value_t::string, "a string").get<std::string>();
  expect(!text.empty() && text.find('\0') == std::string::npos, "a string that is not empty and has no NUL",
         value);
  return text;
}

std::vector<std::string> texts_of(const json& value) {
  std::vector<std::string> texts(checked(value, json::value_t::array, "an array of strings").size());
  std::ranges::transform(value, texts.begin(), text_of);
  return texts;
}

int64_t size_of(const json& value, std::string_view wanted) {
  expect(value.is_number_unsigned() && value.get<uint64_t>() <= INT64_MAX, wanted, value);
  return value.get<int64_t>();
}

std::vector<int64_t> shape_of(const json& value) {
  std::vector<int64_t> shape(checked(value, json::value_t::array, "an array of sizes").size());
  std::ranges::transform(value, shape.begin(), [](const json& size) {
    const bool is_free = size == "?" || (size.type() == json::value_t::number_integer && size == -1);
    return is_free ? -1 : size_of(size, "a size, -1 or \"?\"");
  });
  return shape;
}

void read_key(const Key& key, const json& value, const std::filesystem::path& folder, Config& config) {
  const auto set = [&](std::vector<std::string> values) {
    if (key.kind == Kind::path || key.kind == Kind::paths) {
      for (std::string& path : values) path = folder / path;
    }
    if (!values.empty()) config.settings.push_back({std::string(key.name), std::move(values)});
  };
  switch (key.kind) {
    case Kind::truth: set({checked(value, json::value_t::boolean, "true or false").dump()}); break;
    case Kind::integer: set({std::to_string(size_of(value, "an integer from 0 up"))}); break;
    case Kind::number:
      expect(value.is_number() && value >= 0, "a number from 0 up", value);
      set({value.dump()});
      break;
    case Kind::text:
    case Kind::path: set({text_of(value)}); break;
    case Kind::texts:
    case Kind::paths: set(texts_of(value)); break;
    case Kind::sizes:
      for (const auto& item :
           checked(value, json::value_t::object, R"(an object, as {"batch": 1})").items()) {
        config.shapes.dims.emplace(item.key(), size_of(item.value(), "a size"));
      }
      break;
    case Kind::shapes:
      for (const auto& item :
           checked(value, json::value_t::object, R"(an object, as {"x": [1, 3]})").items()) {
        config.shapes.input_shapes.emplace(item.key(), shape_of(item.value()));
      }
      break;
  }
}

/// Refuses a repeated key, whose first value would otherwise be lost in silence.
json parse(const std::string& text) {
  std::vector<std::set<json>> open_objects;
  const auto watch = [&](int /*depth*/, json::parse_event_t event, const json& parsed) {
    if (event == json::parse_event_t::object_start) open_objects.emplace_back();
    if (event == json::parse_event_t::object_end) open_objects.pop_back();
    if (event == json::parse_event_t::key && !open_objects.back().insert(parsed).second) {
      refuse("{} is given twice", parsed.dump());
    }
    return true;
  };
  try {
    return json::parse(text, watch);
  } catch (const json::exception& error) {
    const std::string_view message = error.what();  // starts with the exception's id, in brackets
    refuse("it is not JSON: {}", message.substr(message.find(' ') + 1));
  }
}

Config config_of(const json& file, const std::filesystem::path& folder) {
  expect(file.is_object(), "an object", file);
  // First, because a later version explains any unknown key.
  if (const auto version = file.find("version"); version != file.end()) {
    expect(*version == config_version, fmt::format("format version {}", config_version), *version);
  }
  Config config;
  for (const auto& item : file.items()) {
    if (item.key() == "version" || item.key() == "$schema") continue;
    const auto* key = std::ranges::find(keys, item.key(), &Key::name);
    if (key == keys.end()) {
      throw Error("unknown key " + in_quotes(item.key()),
                  "the keys are version, " + join(keys, ", ", [](const Key& known) { return known.name; }));
    }
    with_context(in_quotes(key->name), [&] { read_key(*key, item.value(), folder, config); });
  }
  return config;
}

}  // namespace

Config read_config(const std::string& path) {
  const std::string text = decode_text(read_file(path));
  return with_context(path,
                      [&] { return config_of(parse(text), std::filesystem::path(path).parent_path()); });
}

}  // namespace ingot::cli
