// Shared by the compiler and the runtime; not part of the public API.
#pragma once

#include <ingot/plan.hpp>
#include <string>
#include <string_view>

namespace ingot::runtime {

/// The check's message, with what `text_of` gives for each of its values. It fills the placeholders from the
/// back, because the node's name comes first and may hold braces too.
std::string with_values(const CheckStep& check, const auto& text_of) {
  constexpr std::string_view placeholder = "{}";
  std::string message = check.message;
  size_t position = message.size();
  for (size_t i = check.values.size(); i-- > 0;) {
    position = std::string_view(message).substr(0, position).rfind(placeholder);
    if (position == std::string::npos) break;
    message.replace(position, placeholder.size(), text_of(check.values[i]));
  }
  return message;
}

}  // namespace ingot::runtime
