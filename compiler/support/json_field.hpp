#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace ingot {

/// A field of the JSON object in `text`, as JSON, with any array or object in it left empty. Gives nothing if
/// the text is no such object.
std::optional<std::string> json_field(std::string_view text, const std::string& name);

}  // namespace ingot
