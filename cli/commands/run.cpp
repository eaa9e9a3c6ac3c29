// ingot run
#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <tuple>

#include "cli/commands/commands.hpp"
#include "cli/output/console.hpp"
#include "cli/output/json.hpp"
#include "cli/reports/profile_report.hpp"
#include "cli/tensors/convert.hpp"
#include "cli/tensors/dlpack.hpp"
#include "cli/tensors/tensor_file.hpp"

namespace ingot::cli {
namespace {

/// Positions in the flattened tensor, largest element first. NaN comes last, and ties keep their order.
std::vector<int64_t> top_positions(const Tensor& tensor, int64_t count) {
  std::vector<int64_t> positions(tensor.size());
  std::iota(positions.begin(), positions.end(), 0);
  const auto rank = [&](int64_t position) {
    const double value = tensor.real_at(position);
    return std::isnan(value) ? std::tuple(true, 0.0, position) : std::tuple(false, -value, position);
  };
  count = std::min(count, tensor.size());
  std::ranges::partial_sort(positions, positions.begin() + count, {}, rank);
  positions.resize(count);
  return positions;
}

std::string first_elements(const Tensor& tensor) {
  constexpr int64_t most_shown = 8;
  std::vector<std::string> shown(std::min(tensor.size(), most_shown));
  for (int64_t i = 0; i < std::ssize(shown); ++i) shown[i] = element_text(tensor, i);
  if (tensor.size() > most_shown) shown.emplace_back("...");
  return join(shown, " ");
}

void print_output(const NamedTensor& output, int top) {
  const Tensor& tensor = output.tensor;
  print_line("{}: {} {}", output.name, name_of(tensor.dtype()), list_text(tensor.shape()));
  if (tensor.size() == 0) return;
  if (top == 0 || tensor.dtype() == DType::string) {
    print_line("  {}", first_elements(tensor));
    return;
  }
  std::vector<Row> rows{{"index", "value"}};
  for (const int64_t position : top_positions(tensor, top)) {
    rows.push_back({std::to_string(position), element_text(tensor, position)});
  }
  print_result(table_text(rows, "rl"));
}

Json output_json(const NamedTensor& output, int top) {
  const Tensor& tensor = output.tensor;
  Json::Fields fields{
      {"name", output.name}, {"dtype", name_of(tensor.dtype())}, {"shape", Json::array(tensor.shape())}};
  const auto element_json = [&](int64_t position) {
    const Json value =
        is_signed(tensor.dtype()) ? Json(tensor.integer_at(position)) : Json(tensor.real_at(position));
    return Json::object({{"index", position}, {"value", value}});
  };
  if (top != 0 && tensor.dtype() != DType::string) {
    fields.emplace_back("top", Json::array(top_positions(tensor, top), element_json));
  }
  return Json::object(fields);
}

ColumnKeys keys_of(std::span<const IngotTensorInfo> outputs) {
  ColumnKeys names;
  for (const IngotTensorInfo& output : outputs) {
    if (output.keys == nullptr) continue;
    const Tensor keys = as_tensor(*output.keys);
    for (int64_t i = 0; i < keys.size(); ++i) {
      names[output.name].push_back(keys.dtype() == DType::string ? keys.elements<std::string>()[i]
                                                                 : element_text(keys, i));
    }
  }
  return names;
}

}  // namespace

ExitCode execute(const RunCommand& command, const OutputFlags& output) {
  std::optional<Destination> destination;
  if (!command.outputs.empty()) {
    OutputFiles outputs(files_read(command.runner), command.force);
    destination = claim_tensor_file(outputs, command.outputs);
  }
  Runner runner(command.runner);
  const double run_seconds = runner.run();
  const std::vector<NamedTensor> results = runner.outputs();
  if (destination) {
    write_tensor_file(*destination, results, keys_of(runner.declared_outputs()));
    log_step("wrote " + command.outputs);
  }

  // The profile is of a second run, because the first also pays for page faults and starting threads.
  if (output.json) {
    const auto to_json = [&](const NamedTensor& result) { return output_json(result, command.print_top); };
    Json::Fields report{
        {"outputs", Json::array(results, to_json)},
        {"device", runner.device_name()},
        {"threads", runner.thread_count()},
        {"load_ms", runner.load_seconds() * 1e3},
        {"run_ms", run_seconds * 1e3},
    };
    if (command.profile) ProfileReport(runner, 1).add_to(report);
    print_json(report);
    return ExitCode::done;
  }
  if (!output.quiet || command.print_top != 0) {
    for (const NamedTensor& result : results) print_output(result, command.print_top);
  }
  if (command.print_time) {
    print_line("loaded in {}; the first run took {} on {}", time_text(runner.load_seconds()),
               time_text(run_seconds), runner.processor_text());
  }
  if (command.profile) print_result(ProfileReport(runner, 1).text());
  return ExitCode::done;
}

}  // namespace ingot::cli
