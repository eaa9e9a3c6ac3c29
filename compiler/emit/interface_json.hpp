#pragma once

#include <ingot/interface.hpp>
#include <nlohmann/json_fwd.hpp>

namespace ingot {

/// The graph's field "interface".
nlohmann::json interface_json(const runtime::Interface& interface);

}  // namespace ingot
