#include "cli/reports/profile_report.hpp"

#include <algorithm>
#include <functional>
#include <ingot/plan.hpp>

#include "cli/output/console.hpp"

namespace ingot::cli {
namespace {

double ratio(double part, double whole) { return whole > 0 ? part / whole : 0; }

double billions_a_second(double amount, double seconds) { return ratio(amount, seconds) / 1e9; }

/// How many times faster than one thread its Context's threads could run it, if its tasks are equally long.
double parallelism(const IngotCallProfile& call) {
  return call.rounds != 0 ? static_cast<double>(call.tasks) / static_cast<double>(call.rounds) : 1;
}

std::string rate_text(double amount, double seconds) {
  return amount > 0 ? fmt::format("{:.1f}", billions_a_second(amount, seconds)) : "-";
}

std::string nodes_text(std::span<const std::string> nodes) {
  constexpr size_t most_shown = 3;
  if (nodes.size() <= most_shown) return join(nodes, ", ");
  return fmt::format("{} and {} more", join(nodes.first(most_shown), ", "), nodes.size() - most_shown);
}

}  // namespace

ProfileReport::ProfileReport(Runner& runner, size_t runs) : entries_(entries_of(runner, runs)) {
  for (const auto field :
       {&Entry::seconds, &Entry::flops, &Entry::bytes, &Entry::packed_bytes, &Entry::serial_seconds}) {
    for (const Entry& entry : entries_) total_.*field += entry.*field;
  }
  if (runner.is_on_gpu()) return;
  const Roofline& roofline = roofline_.emplace(runner.thread_count(), total_.bytes);
  for (Entry& entry : entries_) find_floor(entry, roofline);
  find_parallel_seconds(runner);
}

std::vector<ProfileReport::Entry> ProfileReport::entries_of(Runner& runner, size_t runs) {
  const std::vector<IngotCallProfile> calls = runner.profile(runs);
  const runtime::Plan plan = runtime::describe_pair(runner.pair())[runner.entry()];
  const auto mean = [runs](auto sum) { return static_cast<double>(sum) / static_cast<double>(runs); };
  std::vector<Entry> entries;
  for (size_t index = 0; index < calls.size(); ++index) {
    const IngotCallProfile& call = calls[index];
    if (call.invocations == 0) continue;
    const runtime::Call* of_kernel = index < plan.calls.size() ? &plan.calls[index] : nullptr;
    entries.push_back({
        .call = index,
        .kernel = call.kernel,
        .nodes = {call.nodes, call.nodes + call.node_count},
        .invocations = mean(call.invocations),
        .seconds = mean(call.nanoseconds) / 1e9,
        .flops = mean(call.flops),
        .needed_flops = of_kernel != nullptr ? mean(call.flops) * of_kernel->needed_share : 0,
        .bytes = mean(call.bytes),
        .packed_bytes = of_kernel != nullptr ? static_cast<double>(of_kernel->packed_bytes) : 0,
        .tasks = static_cast<double>(call.tasks) / static_cast<double>(call.invocations),
        .serial_seconds = mean(call.nanoseconds) / 1e9 * parallelism(call),
    });
  }
  return entries;
}

void ProfileReport::find_floor(Entry& entry, const Roofline& roofline) {
  const double arithmetic = entry.needed_flops / roofline.flops_a_second();
  // Its operands may be fresh in a cache. Its weights, when it first needs them, lie behind all the others.
  const double memory = std::max(
      entry.bytes / roofline.bytes_a_second(entry.bytes / entry.invocations),
      entry.packed_bytes * std::min(entry.invocations, 1.0) / roofline.bytes_a_second(total_.packed_bytes));
  entry.floor_seconds = std::max(arithmetic, memory);
  total_.floor_seconds += entry.floor_seconds;
  entry.bound = arithmetic > memory ? "arithmetic" : "memory";
}

void ProfileReport::find_parallel_seconds(const Runner& runner) {
  for (size_t i = 0; i < bound_threads.size(); ++i) {
    const std::vector<IngotCallProfile> calls = runner.count_tasks(bound_threads[i]);
    for (Entry& entry : entries_) {
      entry.parallel_seconds[i] = entry.serial_seconds / parallelism(calls[entry.call]);
      total_.parallel_seconds[i] += entry.parallel_seconds[i];
    }
  }
}

double ProfileReport::Entry::speedup(size_t i) const {
  return serial_seconds > 0 ? serial_seconds / parallel_seconds[i] : 1;
}

std::vector<ProfileReport::Entry> ProfileReport::slowest_first() const {
  std::vector<Entry> sorted = entries_;
  std::ranges::sort(sorted, std::greater(), &Entry::seconds);
  return sorted;
}

std::string ProfileReport::text() const {
  const auto row = [&](const std::string& call, const Entry& entry) -> Row {
    return {call,
            entry.kernel,
            time_text(entry.seconds),
            fmt::format("{:.1f}%", 100 * ratio(entry.seconds, total_.seconds)),
            rate_text(entry.flops, entry.seconds),
            rate_text(entry.bytes, entry.seconds),
            entry.floor_seconds > 0 ? fmt::format("{:.2f}x", entry.seconds / entry.floor_seconds) : "-",
            entry.bound,
            nodes_text(entry.nodes)};
  };
  std::vector<Row> rows{
      {"call", "kernel", "time", "share", "GFLOP/s", "GB/s", "floor", "bound", "ONNX nodes"}};
  for (const Entry& entry : slowest_first()) rows.push_back(row(std::to_string(entry.call), entry));
  rows.push_back(row("", total_));
  if (!roofline_) {
    for (Row& cells : rows) cells.erase(cells.end() - 3, cells.end() - 1);  // the floor and the bound
    return table_text(rows, "rlrrrrl");
  }
  const auto bandwidth_text = [](const auto& measured) {
    return fmt::format("{:.0f} GB/s over {}", measured.second / 1e9,
                       bytes_text(static_cast<uint64_t>(measured.first)));
  };
  return fmt::format("{}measured: {:.0f} GFLOP/s; {}, and {}\n{}\n", table_text(rows, "rlrrrrrll"),
                     roofline_->flops_a_second() / 1e9, bandwidth_text(*roofline_->bandwidths().begin()),
                     bandwidth_text(*roofline_->bandwidths().rbegin()), speedups_text());
}

std::string ProfileReport::speedups_text() const {
  std::vector<std::string> bounds;
  bounds.reserve(bound_threads.size());
  for (size_t i = 0; i < bound_threads.size(); ++i) {
    bounds.push_back(fmt::format("{:.1f}x on {} threads", total_.speedup(i), bound_threads[i]));
  }
  return "bound on speedup: " + join(bounds, ", ");
}

Json ProfileReport::speedups_json(const Entry& entry) {
  std::vector<Json> bounds;
  bounds.reserve(bound_threads.size());
  for (size_t i = 0; i < bound_threads.size(); ++i) {
    bounds.push_back(Json::object({{"threads", bound_threads[i]}, {"speedup", entry.speedup(i)}}));
  }
  return Json::array(bounds);
}

Json ProfileReport::json_of(const Entry& entry) const {
  Json::Fields fields{
      {"call", entry.call},
      {"kernel", entry.kernel},
      {"nodes", Json::array(entry.nodes)},
      {"invocations", entry.invocations},
      {"time_ms", entry.seconds * 1e3},
      {"share", ratio(entry.seconds, total_.seconds)},
      {"gflops", billions_a_second(entry.flops, entry.seconds)},
      {"gb_per_s", billions_a_second(entry.bytes, entry.seconds)},
  };
  if (roofline_) {
    fields.emplace_back("floor_ms", entry.floor_seconds * 1e3);
    fields.emplace_back("bound", entry.bound);
    fields.emplace_back("tasks", entry.tasks);
    fields.emplace_back("speedup_bounds", speedups_json(entry));
  }
  return Json::object(fields);
}

void ProfileReport::add_to(Json::Fields& report) const {
  const auto bandwidth_json = [](const auto& measured) {
    return Json::object(
        {{"bytes", static_cast<int64_t>(measured.first)}, {"gb_per_s", measured.second / 1e9}});
  };
  report.emplace_back("profile",
                      Json::array(slowest_first(), [&](const Entry& entry) { return json_of(entry); }));
  if (!roofline_) return;
  report.emplace_back("peak_gflops", roofline_->flops_a_second() / 1e9);
  report.emplace_back("bandwidths", Json::array(roofline_->bandwidths(), bandwidth_json));
  report.emplace_back("speedup_bounds", speedups_json(total_));
}

Json ProfileReport::trace() const {
  std::vector<Json> events;
  int64_t start_ns = 0;  // whole nanoseconds, so that rounding makes no slices overlap
  for (const Entry& entry : entries_) {
    const auto duration_ns = static_cast<int64_t>(entry.seconds * 1e9);
    events.push_back(Json::object({
        {"name", entry.kernel},
        {"ph", "X"},
        {"pid", 1},
        {"tid", 1},
        {"ts", static_cast<double>(start_ns) / 1e3},
        {"dur", static_cast<double>(duration_ns) / 1e3},
        {"args", json_of(entry)},
    }));
    start_ns += duration_ns + 1;
  }
  return Json::object({{"traceEvents", Json::array(events)}});
}

}  // namespace ingot::cli
