#include <algorithm>

#include "cli/output/console.hpp"
#include "cli/reports/link_report.hpp"
#include "compiler/support/text.hpp"

namespace ingot::cli {
namespace {

using runtime::Plan;

/// The entries that have a port of the state among these.
std::vector<std::string> entries_with(std::span<const Plan> entries, size_t state,
                                      std::vector<runtime::Port> runtime::EntryPlan::* ports) {
  std::vector<std::string> names;
  for (const Plan& entry : entries) {
    if (std::ranges::any_of(entry.*ports, [&](const runtime::Port& port) { return port.state == state; }))
      names.push_back(entry.name);
  }
  return names;
}

}  // namespace

Json states_json(std::span<const Plan> entries) {
  return Json::array(entries[0].states, [&](const runtime::StatePlan& state) {
    const size_t index = &state - entries[0].states.data();
    return Json::object({{"name", state.name},
                         {"output", state.output},
                         {"dtype", runtime::element_type_name(state.dtype)},
                         {"shape", Json::array(state.shape)},
                         {"cache_axis", state.axis ? Json(*state.axis) : Json()},
                         {"read_by", Json::array(entries_with(entries, index, &Plan::inputs))},
                         {"written_by", Json::array(entries_with(entries, index, &Plan::outputs))}});
  });
}

std::string states_text(std::span<const Plan> entries) {
  std::vector<Row> rows;
  for (const runtime::StatePlan& state : entries[0].states) {
    std::string source = fmt::format("{} from {}", state.axis ? "cache" : "state", in_quotes(state.output));
    if (entries.size() > 1) {
      source +=
          fmt::format(" of {}, for {}", join(entries_with(entries, rows.size(), &Plan::outputs), " and "),
                      join(entries_with(entries, rows.size(), &Plan::inputs), " and "));
    }
    const auto size_text = [](int64_t size) { return size < 0 ? "?" : std::to_string(size); };
    rows.push_back({state.name, runtime::element_type_name(state.dtype),
                    "[" + join(state.shape, ", ", size_text) + "]", source});
  }
  return rows.empty() ? "" : "kept by the Context:\n" + table_text(rows, "llll");
}

}  // namespace ingot::cli
