// ingot --version
#include <fmt/core.h>
#include <ingot/ingot.h>

#include <array>
#include <ingot/plan.hpp>

#include "cli/commands/commands.hpp"
#include "cli/commands/options/config.hpp"
#include "cli/output/json.hpp"
#include "compiler/calibrate/choices_file.hpp"
#include "compiler/tune/records.hpp"

namespace ingot::cli {

std::string version_text(bool as_json) {
  const auto formats = std::to_array<std::pair<std::string, int>>({{"graph", runtime::graph_format_version},
                                                                   {"abi", INGOT_ABI_VERSION},
                                                                   {"config", config_version},
                                                                   {"reports", reports_version},
                                                                   {"records", tune::records_version},
                                                                   {"choices", calibrate::choices_version}});
  if (as_json) {
    return Json::object(
               {{"version", INGOT_VERSION}, {"formats", Json::object({formats.begin(), formats.end()})}})
        .text();
  }
  const auto format_text = [](const auto& format) {
    return fmt::format("{} {}", format.first, format.second);
  };
  return "ingot " INGOT_VERSION "\nformats: " + join(formats, ", ", format_text);
}

}  // namespace ingot::cli
