// ingot inspect
#include <algorithm>
#include <filesystem>
#include <ingot/plan.hpp>
#include <set>

#include "cli/commands/commands.hpp"
#include "cli/output/console.hpp"
#include "cli/output/json.hpp"
#include "cli/reports/drawing/diagram.hpp"
#include "cli/reports/interface_report.hpp"
#include "cli/reports/link_report.hpp"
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

/// Prints the text, or else gives the fields.
Json::Fields inspect_model(const std::string& path, const ModelSummary& model, bool as_json) {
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
        {"external_data", Json::array(external_locations_of_model(path), bytes_json)},
    };
    interface.add_to(report);
    return report;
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
  return {};
}

void inspect_models(const InspectCommand& command, bool as_json) {
  if (command.entry) throw UsageError("--entry takes a compiled model", "give just the file that you mean");
  const bool are_several = command.paths.size() > 1;
  std::vector<NamedInterface> interfaces;
  std::vector<Json::Fields> reports;
  for (const std::string& path : command.paths) {
    const ModelSummary model = summarize_model(path, command.kernels);
    const std::string& name =
        interfaces.emplace_back(NamedInterface{std::filesystem::path(path).stem(), model.interface}).name;
    if (are_several && !as_json) print_line("entry: {}", name);
    reports.push_back(inspect_model(path, model, as_json));
    if (are_several) reports.back().emplace_back("name", name);
    if (are_several && !as_json) print_result("\n");
  }
  const SuggestedLinks links(interfaces);
  if (as_json) {
    Json::Fields report =
        are_several ? Json::Fields{{"entries", Json::array(reports, Json::object)}} : reports[0];
    report.emplace_back("suggested_flags", links.json());
    print_json(report);
  } else if (const std::string flags = links.flags(); !flags.empty()) {
    print_line("suggested flags: {}", flags);
  }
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

void add_entry(const runtime::Plan& plan, Json::Fields& report) {
  report.insert(
      report.end(),
      {{"name", plan.name}, {"kernel_calls", plan.calls.size()}, {"arena_bytes", plan.arena_bytes}});
  InterfaceReport(plan).add_to(report);
  if (!plan.externals.empty()) report.emplace_back("external_calls", external_calls_json(plan));
  if (plan.target.has_gpu()) add_placement(plan, report);
}

/// The report is of one entry, and lists all if there are several.
void print_pair_as_json(std::span<const runtime::Plan> entries, const runtime::Plan& plan) {
  Json::Fields report{
      {"kernels", plan.kernels.size()},
      {"weight_bytes", plan.weight_bytes},
      {"target", target_json(plan.target)},
      {"producer", plan.producer},
      {"version", plan.version},
  };
  add_entry(plan, report);
  if (!plan.fleet.empty()) report.emplace_back("fleet", Json::array(plan.fleet));
  if (!plan.states.empty()) report.emplace_back("states", states_json(entries));
  const auto entry_json = [](const runtime::Plan& entry) {
    Json::Fields fields;
    add_entry(entry, fields);
    return Json::object(fields);
  };
  if (entries.size() > 1) report.emplace_back("entries", Json::array(entries, entry_json));
  print_json(report);
}

void print_entry(const runtime::Plan& plan) {
  const bool has_gpu = plan.target.has_gpu();
  print_line("kernel calls: {}, of {}", plan.calls.size(), counted(plan.kernels.size(), "kernel"));
  print_line(
      "arena: {}{}{}", bytes_text(plan.arena_bytes),
      has_gpu ? " on the CPU, " + bytes_text(plan.gpu_arena_bytes) + " on the GPU" : "",
      plan.block_count == 0 ? "" : ", and " + counted(plan.block_count, "block") + " sized at run time");
  const InterfaceReport interface(plan);
  interface.print_ports();
  interface.print_metadata();
  print_result(external_calls_text(plan));
  if (has_gpu) print_result(placement_text(plan));
}

std::vector<runtime::Plan> usual_plans(const std::string& path) {
  std::vector<runtime::Plan> entries = runtime::describe_pair(path);
  for (runtime::Plan& plan : entries) plan = usual_plan(std::move(plan));
  return entries;
}

const runtime::Plan& chosen_entry(const std::vector<runtime::Plan>& entries, const InspectCommand& command) {
  std::vector<std::string> names(entries.size());
  std::ranges::transform(entries, names.begin(), &runtime::Plan::name);
  return entries[choose_entry(names, command.entry)];
}

void inspect_pair(const InspectCommand& command, bool as_json) {
  const std::vector<runtime::Plan> entries = usual_plans(command.paths[0]);
  const runtime::Plan& plan = command.entry ? chosen_entry(entries, command) : entries[0];
  if (as_json) return print_pair_as_json(entries, plan);
  print_line("producer: {} (graph version {})", plan.producer, plan.version);
  if (!plan.fleet.empty()) print_line("fleet: {}", join(plan.fleet, ", "));
  print_target(plan.target);
  print_line("weights: {}", bytes_text(plan.weight_bytes));
  print_result(states_text(entries));
  for (const runtime::Plan& entry : command.entry ? std::span(&plan, 1) : entries) {
    if (entries.size() > 1) {
      print_result("\n");
      print_line("entry: {}", entry.name);
    }
    print_entry(entry);
  }
}

bool is_drawing(std::string_view text) {
  constexpr size_t svg_head_bytes = 1024;
  return text.starts_with("digraph plan {") ||
         (text.starts_with("<?xml") &&
          text.substr(0, svg_head_bytes).find("<title>plan</title>") != std::string::npos);
}

void draw_pair(const InspectCommand& command, bool as_json) {
  const std::string& path = command.paths[0];
  if (!names_a_pair(path)) {
    throw UsageError("--dot and --svg draw a compiled model",
                     "run `ingot compile` first, and give PREFIX.json");
  }
  std::optional<Destination> destination;
  if (!command.drawing.empty()) {
    std::vector<std::string> inputs = files_read({.pair = path});
    inputs.insert(inputs.end(), command.kernels.begin(), command.kernels.end());
    destination =
        OutputFiles(inputs, command.force).claim(command.drawing, {"a drawing of a pair", is_drawing});
  }
  const std::vector<runtime::Plan> entries = usual_plans(path);
  const runtime::Plan& plan = chosen_entry(entries, command);
  const std::string dot = to_dot(with_context("cannot draw " + path, [&] { return diagram_of(plan); }));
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
  const std::vector<std::string>& paths = command.paths;
  if (paths.empty() || paths[0].empty()) throw UsageError("a file is required", "see `ingot inspect --help`");
  for (const std::string& path : paths) refuse_standalone(path);
  if (paths.size() > 1 && std::ranges::any_of(paths, names_a_pair))
    throw UsageError("inspect takes several ONNX files, but only one pair", "see `ingot inspect --help`");
  if (command.dot || command.svg) {
    draw_pair(command, output.json);
  } else if (!command.drawing.empty()) {
    throw UsageError("--output needs --dot or --svg", "see `ingot inspect --help`");
  } else if (names_a_pair(paths[0])) {
    inspect_pair(command, output.json);
  } else {
    inspect_models(command, output.json);
  }
  return ExitCode::done;
}

}  // namespace ingot::cli
