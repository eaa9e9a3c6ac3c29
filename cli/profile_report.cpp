#include "cli/profile_report.hpp"

#include <algorithm>
#include <functional>

#include "cli/console.hpp"
#include "cli/table.hpp"

namespace ingot::cli {
namespace {

double billions_a_second(double amount, double seconds) { return seconds > 0 ? amount / seconds / 1e9 : 0; }

std::string rate_text(double amount, double seconds) {
  return amount > 0 ? fmt::format("{:.1f}", billions_a_second(amount, seconds)) : "-";
}

std::string nodes_text(std::span<const std::string> nodes) {
  constexpr size_t most_shown = 3;
  if (nodes.size() <= most_shown) return join(nodes, ", ");
  return fmt::format("{} and {} more", join(nodes.first(most_shown), ", "), nodes.size() - most_shown);
}

}  // namespace

ProfileReport::ProfileReport(std::span<const IngotCallProfile> calls, size_t runs)
    : total_{.kernel = "total"} {
  const auto mean = [runs](auto sum) { return static_cast<double>(sum) / static_cast<double>(runs); };
  for (size_t index = 0; index < calls.size(); ++index) {
    const IngotCallProfile& call = calls[index];
    if (call.invocations == 0) continue;
    const Entry& entry = entries_.emplace_back(Entry{
        .call = index,
        .kernel = call.kernel,
        .nodes = {call.nodes, call.nodes + call.node_count},
        .invocations = mean(call.invocations),
        .seconds = mean(call.nanoseconds) / 1e9,
        .flops = mean(call.flops),
        .bytes = mean(call.bytes),
    });
    total_.seconds += entry.seconds;
    total_.flops += entry.flops;
    total_.bytes += entry.bytes;
  }
  std::ranges::sort(entries_, std::greater(), &Entry::seconds);
}

double ProfileReport::share_of(const Entry& entry) const {
  return total_.seconds > 0 ? entry.seconds / total_.seconds : 0;
}

std::string ProfileReport::text() const {
  const auto row = [&](const std::string& call, const Entry& entry) -> Row {
    return {call,
            entry.kernel,
            time_text(entry.seconds),
            fmt::format("{:.1f}%", 100 * share_of(entry)),
            rate_text(entry.flops, entry.seconds),
            rate_text(entry.bytes, entry.seconds),
            nodes_text(entry.nodes)};
  };
  std::vector<Row> rows{{"call", "kernel", "time", "share", "GFLOP/s", "GB/s", "ONNX nodes"}};
  for (const Entry& entry : entries_) rows.push_back(row(std::to_string(entry.call), entry));
  rows.push_back(row("", total_));
  return table_text(rows, "rlrrrrl");
}

Json ProfileReport::json() const {
  return Json::array(entries_, [&](const Entry& entry) {
    return Json::object({
        {"call", entry.call},
        {"kernel", entry.kernel},
        {"nodes", Json::array(entry.nodes)},
        {"invocations", entry.invocations},
        {"time_ms", entry.seconds * 1e3},
        {"share", share_of(entry)},
        {"gflops", billions_a_second(entry.flops, entry.seconds)},
        {"gb_per_s", billions_a_second(entry.bytes, entry.seconds)},
    });
  });
}

}  // namespace ingot::cli
