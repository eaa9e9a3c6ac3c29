#pragma once

#include <string>

namespace ingot::cli {

/// Ingot's version, and that of each format that it reads or writes.
std::string version_text(bool as_json);

}  // namespace ingot::cli
