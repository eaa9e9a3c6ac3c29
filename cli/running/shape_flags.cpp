#include "cli/running/shape_flags.hpp"

#include <optional>
#include <string_view>

#include "cli/output/exit_code.hpp"
#include "compiler/support/number_text.hpp"
#include "compiler/support/text.hpp"

namespace ingot::cli {
namespace {

constexpr size_t npos = std::string_view::npos;

std::string_view trimmed(std::string_view text, std::string_view padding = " \t\n") {
  const size_t first = text.find_first_not_of(padding);
  return first == npos ? std::string_view() : text.substr(first, text.find_last_not_of(padding) - first + 1);
}

std::optional<int64_t> parse_size(std::string_view text) {
  const std::optional<int64_t> size = number_in<int64_t>(text);
  return size >= 0 ? size : std::nullopt;
}

[[noreturn]] void bad_shapes(const std::string& reason) {
  throw UsageError("--input-shapes: " + reason, "write it as \"ids:[1,128] mask:[1,?]\"");
}

std::vector<int64_t> parse_dimensions(std::string_view text) {
  std::vector<int64_t> shape;
  while (!trimmed(text).empty()) {
    const size_t comma = text.find(',');
    const std::string_view item = trimmed(text.substr(0, comma));
    const std::optional<int64_t> size = item == "?" || item == "-1" ? -1 : parse_size(item);
    if (!size) bad_shapes(in_quotes(item) + " is not a size");
    shape.push_back(*size);
    text = comma == npos ? "" : text.substr(comma + 1);
  }
  return shape;
}

/// A name may hold colons and brackets itself, so it ends only at a colon with a bracket after it.
size_t end_of_name(std::string_view text) {
  size_t colon = text.find(':');
  while (colon != npos && !trimmed(text.substr(colon + 1)).starts_with('[')) {
    colon = text.find(':', colon + 1);
  }
  return colon;
}

void parse_input_shapes(std::string_view text, ShapeChoices& choices) {
  constexpr std::string_view separators = " \t\n,";
  for (text = trimmed(text, separators); !text.empty();) {
    const size_t colon = end_of_name(text);
    const size_t close = text.find(']', colon);
    if (colon == 0 || close == npos) bad_shapes(in_quotes(text) + " is not NAME:[SIZES]");
    const size_t first = text.find('[', colon) + 1;
    const std::string name(trimmed(text.substr(0, colon)));
    if (!choices.input_shapes.emplace(name, parse_dimensions(text.substr(first, close - first))).second) {
      bad_shapes(in_quotes(name) + " is given twice");
    }
    text = trimmed(text.substr(close + 1), separators);
  }
}

void parse_dim(std::string_view text, ShapeChoices& choices) {
  const size_t equals = text.rfind('=');
  const std::string name(trimmed(text.substr(0, equals)));
  const std::optional<int64_t> size =
      equals == npos ? std::nullopt : parse_size(trimmed(text.substr(equals + 1)));
  if (name.empty() || !size) {
    throw UsageError("--dim: " + in_quotes(text) + " is not NAME=SIZE", "write it as batch=1");
  }
  if (choices.dims.emplace(name, *size).first->second != *size) {
    throw UsageError("--dim: " + in_quotes(name) + " is given two sizes");
  }
}

}  // namespace

ShapeChoices parse_shape_flags(const ShapeFlags& flags) {
  ShapeChoices choices{.guesses_the_rest = flags.defaults.guesses_the_rest};
  for (const std::string& text : flags.input_shapes) parse_input_shapes(text, choices);
  for (const std::string& text : flags.dims) parse_dim(text, choices);
  ShapeChoices defaults = flags.defaults;
  choices.input_shapes.merge(defaults.input_shapes);
  choices.dims.merge(defaults.dims);
  return choices;
}

}  // namespace ingot::cli
