// Text in aligned columns.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ingot::cli {

using Row = std::vector<std::string>;

/// `alignment` has an 'l' or an 'r' for each column. Each line is indented by two spaces.
std::string table_text(const std::vector<Row>& rows, std::string_view alignment);

}  // namespace ingot::cli
