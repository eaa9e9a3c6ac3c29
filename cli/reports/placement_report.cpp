#include "cli/reports/plan_reports.hpp"

#include <algorithm>
#include <variant>

#include "cli/output/console.hpp"

namespace ingot::cli {
namespace {

/// A step at which the host waits: a copy between the devices, or a read of a size from the GPU.
struct Wait {
  std::optional<size_t> after_call;
  bool in_loop = false;
  bool is_copy = false;
  bool to_gpu = false;
  runtime::Size size = 0;  ///< the bytes that it copies, or the register that it reads into
};

struct Placement {
  std::vector<size_t> cpu_calls;
  std::vector<Wait> waits;
  std::optional<size_t> last_call;
};

void survey(const runtime::Plan& plan, const runtime::Steps& steps, bool in_loop, Placement& found) {
  const auto on_gpu = [&](runtime::BufferIndex buffer) { return plan.buffers[buffer].on_gpu; };
  for (const auto& [action] : steps) {
    if (const auto* step = std::get_if<runtime::CallStep>(&action)) {
      found.last_call = step->call;
      if (!plan.calls[step->call].on_gpu) found.cpu_calls.push_back(step->call);
    } else if (const auto* copy = std::get_if<runtime::CopyStep>(&action)) {
      if (on_gpu(copy->from) == on_gpu(copy->to)) continue;
      found.waits.push_back({found.last_call, in_loop, true, on_gpu(copy->to), copy->bytes});
    } else if (const auto* read = std::get_if<runtime::ReadStep>(&action)) {
      if (on_gpu(read->buffer)) found.waits.push_back({found.last_call, in_loop, false, false, read->to});
    } else if (const auto* branch = std::get_if<runtime::IfStep>(&action)) {
      survey(plan, branch->then_steps, in_loop, found);
      survey(plan, branch->else_steps, in_loop, found);
    } else if (const auto* loop = std::get_if<runtime::LoopStep>(&action)) {
      survey(plan, loop->body, true, found);
    }
  }
}

std::string cause_of(const Wait& wait, const runtime::Plan& plan) {
  if (!wait.is_copy) return "read the size " + in_quotes(plan.size_names[wait.size]);
  const std::string amount = plan.is_constant(wait.size) ? bytes_text(plan.initial_registers[wait.size])
                                                         : in_quotes(plan.size_names[wait.size]) + " bytes";
  return fmt::format("copy {} to the {}", amount, wait.to_gpu ? "GPU" : "CPU");
}

/// Empty if a run can replay as one CUDA graph.
std::string obstacle_to_graph(const runtime::Plan& plan, const Placement& found) {
  if (!found.waits.empty()) return "the plan waits";
  if (!std::ranges::all_of(plan.externals, &runtime::External::runs_once))
    return "it calls external functions";
  return plan.draw_count != 0 ? "each run draws new random numbers" : "";
}

}  // namespace

std::string placement_text(const runtime::Plan& plan) {
  Placement found;
  survey(plan, plan.steps, false, found);
  const auto count_text = [](size_t count) { return count == 0 ? "none" : std::to_string(count); };
  std::vector<Row> calls;
  for (const size_t index : found.cpu_calls) {
    const runtime::Call& call = plan.calls[index];
    calls.push_back({fmt::format("call {}", index), plan.kernels[call.kernel], join(call.nodes, ", ")});
  }
  std::vector<Row> waits;
  for (const Wait& wait : found.waits) {
    const std::string place =
        wait.after_call ? fmt::format("after call {}", *wait.after_call) : "at the start";
    waits.push_back({place + (wait.in_loop ? ", in a loop" : ""), cause_of(wait, plan)});
  }
  std::string text = fmt::format("calls on the CPU: {}\n{}copies between the devices: {}\nwaits: {}\n{}",
                                 count_text(calls.size()), table_text(calls, "lll"),
                                 count_text(std::ranges::count_if(found.waits, &Wait::is_copy)),
                                 count_text(waits.size()), table_text(waits, "ll"));
  if (plan.target.device_type != kDLCUDA) return text;
  const std::string obstacle = obstacle_to_graph(plan, found);
  return text + "replays as one CUDA graph: " + (obstacle.empty() ? "yes" : "no, " + obstacle) + '\n';
}

void add_placement(const runtime::Plan& plan, Json::Fields& report) {
  Placement found;
  survey(plan, plan.steps, false, found);
  const auto call_json = [&](size_t index) {
    const runtime::Call& call = plan.calls[index];
    return Json::object(
        {{"call", index}, {"kernel", plan.kernels[call.kernel]}, {"nodes", Json::array(call.nodes)}});
  };
  std::vector<Json> copies;
  std::vector<Json> waits;
  for (const Wait& wait : found.waits) {
    const Json after_call = wait.after_call ? Json(*wait.after_call) : Json();
    waits.push_back(Json::object(
        {{"after_call", after_call}, {"in_loop", wait.in_loop}, {"cause", cause_of(wait, plan)}}));
    if (!wait.is_copy) continue;
    const Json bytes = plan.is_constant(wait.size) ? Json(plan.initial_registers[wait.size])
                                                   : Json(plan.size_names[wait.size]);
    copies.push_back(
        Json::object({{"after_call", after_call}, {"to", wait.to_gpu ? "gpu" : "cpu"}, {"bytes", bytes}}));
  }
  report.emplace_back("gpu_arena_bytes", plan.gpu_arena_bytes);
  report.emplace_back("cpu_calls", found.cpu_calls.size());
  report.emplace_back("calls_on_cpu", Json::array(found.cpu_calls, call_json));
  report.emplace_back("copies", Json::array(copies));
  report.emplace_back("waits", Json::array(waits));
  if (plan.target.device_type == kDLCUDA)
    report.emplace_back("cuda_graph", obstacle_to_graph(plan, found).empty());
}

}  // namespace ingot::cli
