// Names with a * for any text, as flags take them.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ingot {

/// What each * in `pattern` stands for, if `name` matches. All but the last take as little as they can.
std::optional<std::vector<std::string_view>> match_wildcards(std::string_view pattern, std::string_view name);

/// `pattern`, with these texts in place of its first stars.
std::string fill_wildcards(std::string_view pattern, std::span<const std::string_view> texts);

}  // namespace ingot
