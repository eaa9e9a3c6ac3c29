// ingot inspect
#include <ingot/plan.hpp>
#include <set>

#include "cli/commands/commands.hpp"
#include "cli/output/console.hpp"
#include "cli/output/json.hpp"
#include "cli/reports/drawing/diagram.hpp"
#include "cli/reports/interface_report.hpp"
#include "cli/reports/plan_reports.hpp"
#include "compiler/frontends/onnx/external_locations.hpp"
#include "compiler/frontends/onnx/model_file.hpp"
#include "compiler/frontends/onnx/operator.hpp"
#include "compiler/support/output_files.hpp"

namespace ingot::cli {
namespace {

using Operator = ModelSummary::Operator;

Json operator_json(const Operator& op) {
  return Json::object(
      {{"name", op.name}, {"count", op.count}, {"first_node", op.first_node}, {"supported", op.supported}});
}

Json axis_json(const ModelSummary::LabelledAxis& axis) {
  return Json::object(
      {{"input", axis.input}, {"axis", axis.axis}, {"name", axis.name}, {"denotation", axis.denotation}});
}

void inspect_model(const InspectCommand& command, bool as_json) {
  const ModelSummary model = summarize_model(command.path, command.kernels);
  std::vector<std::string> unsupported;
  std::vector<Row> operator_rows;
  for (const Operator& op : model.operators) {
    if (!op.supported) unsupported.push_back(op.name);
    const std::string remark = op.supported ? "" : "not supported, first at " + in_quotes(op.first_node);
    operator_rows.push_back({op.name, std::to_string(op.count), remark});
  }
  const InterfaceReport interface(model.interface);
  if (as_json) {
    Json::Fields report{
        {"operators", Json::array(model.operators, operator_json)},
        {"unsupported", Json::array(unsupported)},
        {"weight_bytes", model.weight_bytes},
        {"opsets", Json::object({model.opsets.begin(), model.opsets.end()})},
        {"producer", model.producer},
        {"has_model_version", model.has_model_version},
        {"labelled_axes", Json::array(model.labelled_axes, axis_json)},
        {"external_data", Json::array(external_locations_of_model(command.path), bytes_json)},
    };
    interface.add_to(report);
    print_json(report);
    return;
  }
  const auto opset_text = [&](const auto& opset) { return fmt::format("{} {}", opset.first, opset.second); };
  if (!model.producer.empty()) print_line("producer: {}", model.producer);
  print_line("opsets: {}", join(model.opsets, ", ", opset_text));
  print_line("weights: {}", bytes_text(model.weight_bytes));
  interface.print_ports();
  interface.print_metadata();
  print_line("operators:");
  print_result(table_text(operator_rows, "lrl"));
  print_line("unsupported: {}", unsupported.empty() ? "none" : join(unsupported, ", "));
}

Json target_json(const runtime::TargetPlan& target) {
  Json::Fields fields{{"kind", target.kind},
                      {"triple", target.triple},
                      {"arch", target.arch},
                      {"cpu", target.cpu},
                      {"features", Json::array(target.features)}};
  if (target.device_type == kDLCUDA) {
    fields.emplace_back("gpu", Json::object({{"compute_capability", target.compute_capability},
                                             {"ptx_version", target.ptx_version},
                                             {"tensor_cores", target.tensor_cores}}));
  } else if (target.device_type == kDLOpenCL) {
    fields.emplace_back("gpu", Json::object({{"needs_float64", target.needs_float64}}));
  }
  return Json::object(fields);
}

void print_target(const runtime::TargetPlan& target) {
  const std::string gpu_options =
      target.device_type == kDLCUDA
          ? fmt::format(" -arch=sm_{} -tensor-cores={}", target.compute_capability, target.tensor_cores)
          : "";
  print_line("target: {}{} -mtriple={} -mcpu={}", target.kind, gpu_options, target.triple, target.cpu);
  print_line("features: {}", target.features.empty() ? "none" : join(target.features, " "));
  if (target.needs_float64) print_line("needs: float64 on the GPU");
}

void inspect_pair(const std::string& path, bool as_json) {
  const runtime::Plan plan = describe_usual_plan(path);
  const runtime::TargetPlan& target = plan.target;
  const InterfaceReport interface(plan);
  if (as_json) {
    Json::Fields report{
        {"kernels", plan.kernels.size()},  {"kernel_calls", plan.calls.size()},
        {"arena_bytes", plan.arena_bytes}, {"weight_bytes", plan.weight_bytes},
        {"target", target_json(target)},   {"producer", plan.producer},
        {"version", plan.version},
    };
    interface.add_to(report);
    if (!plan.fleet.empty()) report.emplace_back("fleet", Json::array(plan.fleet));
    if (!plan.externals.empty()) report.emplace_back("external_calls", external_calls_json(plan));
    if (target.has_gpu()) add_placement(plan, report);
    print_json(report);
    return;
  }
  print_line("producer: {} (graph version {})", plan.producer, plan.version);
  if (!plan.fleet.empty()) print_line("fleet: {}", join(plan.fleet, ", "));
  print_target(target);
  print_line("kernel calls: {}, of {}", plan.calls.size(), counted(plan.kernels.size(), "kernel"));
  print_line("weights: {}", bytes_text(plan.weight_bytes));
  print_line(
      "arena: {}{}{}", bytes_text(plan.arena_bytes),
      target.has_gpu() ? " on the CPU, " + bytes_text(plan.gpu_arena_bytes) + " on the GPU" : "",
      plan.block_count == 0 ? "" : ", and " + counted(plan.block_count, "block") + " sized at run time");
  interface.print_ports();
  interface.print_metadata();
  print_result(external_calls_text(plan));
  if (target.has_gpu()) print_result(placement_text(plan));
}

bool is_drawing(std::string_view text) {
  constexpr size_t svg_head_bytes = 1024;
  return text.starts_with("digraph plan {") ||
         (text.starts_with("<?xml") &&
          text.substr(0, svg_head_bytes).find("<title>plan</title>") != std::string::npos);
}

void draw_pair(const InspectCommand& command, bool as_json) {
  if (!names_a_pair(command.path)) {
    throw UsageError("--dot and --svg draw a compiled model",
                     "run `ingot compile` first, and give PREFIX.json");
  }
  std::optional<Destination> destination;
  if (!command.drawing.empty()) {
    std::vector<std::string> inputs = files_read({.pair = command.path});
    inputs.insert(inputs.end(), command.kernels.begin(), command.kernels.end());
    destination =
        OutputFiles(inputs, command.force).claim(command.drawing, {"a drawing of a pair", is_drawing});
  }
  const std::string dot = to_dot(diagram_of_pair(command.path));
  const std::string drawing = command.svg ? svg_of(dot) : dot;
  if (destination) {
    write_file(*destination, drawing);
    if (as_json) print_json({{"files", Json::array(std::vector{command.drawing})}});
  } else if (as_json) {
    print_json({{command.svg ? "svg" : "dot", drawing}});
  } else {
    print_result(drawing);
  }
}

void list_operators(bool as_json) {
  const auto sorted_names = [](const OperatorFamily& family) {
    std::set<std::string_view> names;
    for (const ingot::Operator& entry : family.operators) names.insert(entry.name());
    return names;
  };
  if (as_json) {
    Json::Fields families;
    for (const OperatorFamily& family : operator_families()) {
      families.emplace_back(family.title, Json::array(sorted_names(family)));
    }
    print_json(families);
    return;
  }
  print_line("| Family | Operators |");
  print_line("|---|---|");
  for (const OperatorFamily& family : operator_families()) {
    print_line("| {} | {} |", family.title, join(sorted_names(family), ", "));
  }
}

}  // namespace

ExitCode execute(const InspectCommand& command, const OutputFlags& output) {
  if (command.operators) {
    list_operators(output.json);
    return ExitCode::done;
  }
  if (command.path.empty()) throw UsageError("a file is required", "see `ingot inspect --help`");
  refuse_standalone(command.path);
  if (command.dot || command.svg) {
    draw_pair(command, output.json);
  } else if (!command.drawing.empty()) {
    throw UsageError("--output needs --dot or --svg", "see `ingot inspect --help`");
  } else if (names_a_pair(command.path)) {
    inspect_pair(command.path, output.json);
  } else {
    inspect_model(command, output.json);
  }
  return ExitCode::done;
}

}  // namespace ingot::cli
