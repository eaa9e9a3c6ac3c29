#include "cli/reports/placement_report.hpp"

#include <algorithm>
#include <variant>

#include "cli/output/console.hpp"
#include "cli/output/table.hpp"

namespace ingot::cli {

PlacementReport::PlacementReport(const runtime::Plan& plan) : plan_(plan) { visit(plan.steps, false); }

void PlacementReport::visit(const runtime::Steps& steps, bool in_loop) {
  const auto on_gpu = [&](runtime::BufferIndex buffer) { return plan_.buffers[buffer].on_gpu; };
  for (const auto& [action] : steps) {
    if (const auto* step = std::get_if<runtime::CallStep>(&action)) {
      last_call_ = step->call;
      if (!plan_.calls[step->call].on_gpu) cpu_calls_.push_back(step->call);
    } else if (const auto* copy = std::get_if<runtime::CopyStep>(&action)) {
      if (on_gpu(copy->from) == on_gpu(copy->to)) continue;
      waits_.push_back({last_call_, in_loop, true, on_gpu(copy->to), copy->bytes});
    } else if (const auto* read = std::get_if<runtime::ReadStep>(&action)) {
      if (on_gpu(read->buffer)) waits_.push_back({last_call_, in_loop, false, false, read->to});
    } else if (const auto* branch = std::get_if<runtime::IfStep>(&action)) {
      visit(branch->then_steps, in_loop);
      visit(branch->else_steps, in_loop);
    } else if (const auto* loop = std::get_if<runtime::LoopStep>(&action)) {
      visit(loop->body, true);
    }
  }
}

Json PlacementReport::size_json(runtime::Size size) const {
  return plan_.is_constant(size) ? Json(plan_.initial_registers[size]) : Json(plan_.size_names[size]);
}

std::string PlacementReport::cause_of(const Wait& wait) const {
  if (!wait.is_copy) return "read the size " + in_quotes(plan_.size_names[wait.size]);
  const std::string amount = plan_.is_constant(wait.size) ? bytes_text(plan_.initial_registers[wait.size])
                                                          : in_quotes(plan_.size_names[wait.size]) + " bytes";
  return fmt::format("copy {} to the {}", amount, wait.to_gpu ? "GPU" : "CPU");
}

std::string PlacementReport::obstacle_to_graph() const {
  if (!waits_.empty()) return "the plan waits";
  if (!std::ranges::all_of(plan_.externals, &runtime::External::runs_once))
    return "it calls external functions";
  return plan_.draw_count != 0 ? "each run draws new random numbers" : "";
}

std::string PlacementReport::text() const {
  const auto count_text = [](size_t count) { return count == 0 ? "none" : std::to_string(count); };
  std::vector<Row> calls;
  calls.reserve(cpu_calls_.size());
  for (const size_t index : cpu_calls_) {
    const runtime::Call& call = plan_.calls[index];
    calls.push_back({fmt::format("call {}", index), plan_.kernels[call.kernel], join(call.nodes, ", ")});
  }
  std::vector<Row> waits;
  waits.reserve(waits_.size());
  for (const Wait& wait : waits_) {
    const std::string place =
        wait.after_call ? fmt::format("after call {}", *wait.after_call) : "at the start";
    waits.push_back({place + (wait.in_loop ? ", in a loop" : ""), cause_of(wait)});
  }
  std::string text = fmt::format("calls on the CPU: {}\n{}copies between the devices: {}\nwaits: {}\n{}",
                                 count_text(calls.size()), table_text(calls, "lll"),
                                 count_text(std::ranges::count_if(waits_, &Wait::is_copy)),
                                 count_text(waits.size()), table_text(waits, "ll"));
  if (plan_.target.device_type != kDLCUDA) return text;
  const std::string obstacle = obstacle_to_graph();
  return text + "replays as one CUDA graph: " + (obstacle.empty() ? "yes" : "no, " + obstacle) + '\n';
}

void PlacementReport::add_to(Json::Fields& report) const {
  const auto call_json = [&](size_t index) {
    const runtime::Call& call = plan_.calls[index];
    return Json::object(
        {{"call", index}, {"kernel", plan_.kernels[call.kernel]}, {"nodes", Json::array(call.nodes)}});
  };
  std::vector<Json> copies;
  std::vector<Json> waits;
  for (const Wait& wait : waits_) {
    const Json after_call = wait.after_call ? Json(*wait.after_call) : Json();
    waits.push_back(
        Json::object({{"after_call", after_call}, {"in_loop", wait.in_loop}, {"cause", cause_of(wait)}}));
    if (!wait.is_copy) continue;
    copies.push_back(Json::object(
        {{"after_call", after_call}, {"to", wait.to_gpu ? "gpu" : "cpu"}, {"bytes", size_json(wait.size)}}));
  }
  report.emplace_back("gpu_arena_bytes", plan_.gpu_arena_bytes);
  report.emplace_back("cpu_calls", cpu_calls_.size());
  report.emplace_back("calls_on_cpu", Json::array(cpu_calls_, call_json));
  report.emplace_back("copies", Json::array(copies));
  report.emplace_back("waits", Json::array(waits));
  if (plan_.target.device_type == kDLCUDA) report.emplace_back("cuda_graph", obstacle_to_graph().empty());
}

}  // namespace ingot::cli
