#pragma once

namespace ingot {

/// Of the PREFIX.json that the compiler writes.
inline constexpr int graph_format_version = 1;

}  // namespace ingot
