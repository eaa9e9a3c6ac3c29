#include "cli/reports/plan_reports.hpp"

#include <fmt/core.h>

#include "cli/output/console.hpp"

namespace ingot::cli {
namespace {

using runtime::External;

std::string owner_of(const External& call) {
  return call.owner == External::Owner::model ? "model" : "context";
}

std::string schedule_of(const External& call) {
  return call.runs_once ? "once per " + owner_of(call) : "in each run";
}

}  // namespace

std::string external_calls_text(const runtime::Plan& plan) {
  if (plan.externals.empty()) return "";
  std::vector<Row> rows;
  for (const External& call : plan.externals) {
    std::string details = schedule_of(call) + (call.on_gpu ? ", on the GPU" : "");
    if (call.create)
      details += fmt::format(", create {} per {}", plan.functions[*call.create], owner_of(call));
    if (call.destroy) details += ", destroy " + plan.functions[*call.destroy];
    rows.push_back({call.node, plan.functions[call.function], details});
  }
  return "external calls:\n" + table_text(rows, "lll");
}

Json external_calls_json(const runtime::Plan& plan) {
  const auto hook = [&](std::optional<uint32_t> function) {
    return function ? Json(plan.functions[*function]) : Json();
  };
  return Json::array(plan.externals, [&](const External& call) {
    return Json::object({{"node", call.node},
                         {"function", plan.functions[call.function]},
                         {"runs", schedule_of(call)},
                         {"device", std::string(call.on_gpu ? "gpu" : "cpu")},
                         {"create", hook(call.create)},
                         {"destroy", hook(call.destroy)}});
  });
}

}  // namespace ingot::cli
