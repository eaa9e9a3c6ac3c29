// Where a model says that its external data is, for a caller that will bring the files itself.
#pragma once

#include <string>
#include <vector>

namespace ingot {

/// Each is given once, as the model spells it. It may not exist, and may be one that the importer refuses.
std::vector<std::string> external_locations_of_model(const std::string& path);

}  // namespace ingot
