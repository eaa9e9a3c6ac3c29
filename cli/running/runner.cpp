#include "cli/running/runner.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <filesystem>
#include <ingot/plan.hpp>
#include <utility>

#include "cli/output/console.hpp"
#include "cli/output/exit_code.hpp"
#include "cli/running/inputs.hpp"
#include "cli/tensors/dlpack.hpp"
#include "cli/tensors/tensor_file.hpp"
#include "cli/tensors/values.hpp"
#include "compiler/emit/formats.hpp"
#include "compiler/support/number_text.hpp"
#include "compiler/support/text.hpp"

namespace ingot::cli {
namespace {

DLDevice parse_device(std::string_view text) {
  if (text.empty()) return {};
  const size_t colon = text.find(':');
  const std::string_view kind = text.substr(0, colon);
  const std::string_view number = colon == std::string_view::npos ? "0" : text.substr(colon + 1);
  if (const int id = number_in<int>(number).value_or(-1); id >= 0) {
    if (kind == "cpu" && id == 0) return {kDLCPU, id};
    if (kind == "cuda") return {kDLCUDA, id};
    if (kind == "cl") return {kDLOpenCL, id};
  }
  throw UsageError("--device: " + in_quotes(text) + " is not cpu, cuda[:N] or cl[:N]");
}

std::optional<FillMode> choose_fill(const RunnerFlags& flags) {
  if (flags.fill_mode == "zeros") return FillMode::zeros;
  if (flags.fill_mode == "ones") return FillMode::ones;
  if (flags.fill_mode == "random" || flags.inputs.empty()) return FillMode::random;
  return std::nullopt;
}

/// The first library to have a function wins. They stay loaded until the process ends.
std::vector<IngotNamedFunction> find_functions(const std::vector<std::string>& names,
                                               const std::vector<std::string>& paths) {
  std::vector<void*> libraries;
  for (const std::string& path : paths) {
    // A bare name would be looked for on the system's search path.
    libraries.push_back(dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL));
    if (libraries.back() == nullptr) refuse("--library: {}", dlerror());
  }
  std::vector<IngotNamedFunction> functions;
  for (const std::string& name : names) {
    for (void* library : libraries) {
      if (void* symbol = dlsym(library, name.c_str())) {
        functions.push_back({name.c_str(), reinterpret_cast<IngotFunction*>(symbol)});
        break;
      }
    }
  }
  return functions;
}

Model load_model(const RunnerFlags& flags) {
  const DLDevice device = parse_device(flags.device);
  try {
    std::vector<std::string> names;
    if (!flags.libraries.empty()) names = runtime::describe_pair(flags.pair)[0].functions;
    const auto functions = find_functions(names, flags.libraries);
    return Model(flags.pair,
                 {.device = device, .functions = functions, .skip_checksums = flags.skip_checksums});
  } catch (const RuntimeError&) {
    refuse_standalone(flags.pair);
    if (!flags.pair.ends_with(".onnx")) throw;
    throw Error(flags.pair + " is not a compiled model",
                fmt::format("run `ingot compile {} -o PREFIX`, then pass PREFIX.json", flags.pair));
  }
}

}  // namespace

std::vector<std::string> files_read(const RunnerFlags& flags) {
  std::vector<std::string> files = with_external_data(flags.inputs);
  files.insert(files.end(), flags.libraries.begin(), flags.libraries.end());
  if (flags.pair.empty()) return files;
  const auto [graph, library] = runtime::pair_paths(flags.pair);
  files.insert(files.end(), {graph, library});
  return files;
}

bool names_a_pair(const std::string& path) {
  if (path.ends_with(".json") || path.ends_with(".so")) return true;
  std::error_code ignored;
  return !path.ends_with(".onnx") && std::filesystem::exists(path + ".json", ignored);
}

void refuse_standalone(const std::string& path) {
  if (names_a_pair(path)) return;
  const std::string extension = std::filesystem::path(path).extension();
  for (const OutputFormat& format : output_formats) {
    if (!format.is_standalone || std::ranges::count(format.extensions, extension) == 0) continue;
    throw Error(path + " names a standalone model, which only your own program can call",
                "this command takes a pair: compile the model for this machine, without --emit static");
  }
}

size_t choose_entry(const std::vector<std::string>& names, const std::optional<std::string>& entry) {
  if (names.size() == 1) return 0;
  const std::string all = join(names, ", ", [](const std::string& name) { return in_quotes(name); });
  if (!entry) throw UsageError("the pair has several entries: " + all, "choose one with --entry");
  const size_t index = std::ranges::find(names, *entry) - names.begin();
  if (index == names.size()) refuse("--entry: the pair has no entry {}; it has: {}", in_quotes(*entry), all);
  return index;
}

Model Runner::load(const RunnerFlags& flags) {
  const Model pair = load_model(flags);
  const std::vector<std::string_view> views = pair.entry_names();
  const std::vector<std::string> names(views.begin(), views.end());
  entry_ = choose_entry(names, flags.entry);
  return pair.entry(names[entry_]);
}

Runner::Runner(const RunnerFlags& flags) : Runner(flags, parse_shape_flags(flags.shapes), Stopwatch()) {}

Runner::Runner(const RunnerFlags& flags, const ShapeChoices& shapes, Stopwatch loading)
    : pair_(flags.pair),
      model_(load(flags)),
      is_on_gpu_(model_.device().device_type != kDLCPU),
      context_(model_, flags.threads),
      load_seconds_(loading.seconds()),
      output_views_(model_.output_count()) {
  log_step(fmt::format("loaded {} in {}; using {}", flags.pair, time_text(load_seconds_), processor_text()));
  if (flags.seed) context_.seed(*flags.seed);
  inputs_ = read_inputs(model_, flags.inputs, {flags.table, choose_fill(flags), shapes});
  for (const NamedValue& input : inputs_) input_views_.push_back(lent_inputs_.emplace_back(input).view());
  for (const auto& [name, tensor] : inputs()) {
    log_step(
        fmt::format("input {}: {} {}", in_quotes(name), name_of(tensor.dtype()), list_text(tensor.shape())));
  }
}

void Runner::keep_tensors_on_device() {
  if (!is_on_gpu_) return;
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (inputs_[i].kind != ValueKind::tensor) continue;
    const Tensor& tensor = inputs_[i].tensors[0];
    if (tensor.dtype() == DType::string) continue;
    DeviceBuffer& buffer = device_inputs_.emplace_back(model_, tensor.bytes().size());
    buffer.write(tensor.bytes());
    input_views_[i].data = buffer.data();
    input_views_[i].device = model_.device();
  }
  for (DLTensor& output : output_views_) output = {.device = model_.device()};
}

std::string Runner::processor_text() const {
  return is_on_gpu_ ? std::string(device_name()) : counted(thread_count(), "thread");
}

std::span<const DLTensor> Runner::next_inputs() {
  if (!std::exchange(has_run_, true)) return input_views_;
  later_views_ = input_views_;
  for (size_t i = 0; i < model_.input_count(); ++i) {
    if (model_.input(i).is_state != 0) later_views_[i] = no_value;
  }
  return later_views_;
}

double Runner::run() {
  const std::span inputs = next_inputs();
  const Stopwatch stopwatch;
  context_.run(inputs, output_views_);
  if (is_on_gpu_) context_.wait();
  return stopwatch.seconds();
}

std::vector<IngotCallProfile> Runner::profile(size_t runs) {
  context_.reset_profile();
  for (size_t i = 0; i < runs; ++i) context_.run(next_inputs(), output_views_, {.profile = true});
  return context_.profile();
}

std::vector<IngotCallProfile> Runner::count_tasks(int threads) const {
  const auto run_in_turn = [](void* /*user_data*/, size_t count, IngotJob* job, void* job_data) {
    for (size_t index = 0; index < count; ++index) job(job_data, index);
  };
  Context context(model_, {.threads = threads, .thread_pool = {run_in_turn}});
  std::vector<DLTensor> outputs(output_views_.size());
  context.run(input_views_, outputs, {.profile = true});
  return context.profile();
}

std::vector<NamedTensor> Runner::inputs() const {
  std::vector<NamedValue> given = inputs_;
  std::erase_if(given, [](const NamedValue& input) { return input.kind == ValueKind::none; });
  return spelled(given);
}

std::vector<NamedValue> Runner::output_values() const {
  std::vector<NamedValue> outputs(output_views_.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    const IngotTensorInfo& output = model_.output(i);
    const DLTensor& view = output_views_[i];
    if (output.is_state == 0 || view.device.device_type == kDLCPU) {
      outputs[i] = as_value(output.name, view);
      continue;
    }
    Tensor copy(dtype_of(view.dtype), {view.shape, view.shape + view.ndim});
    DLTensor to = tensor_view(copy.bytes().data(), view.dtype, copy.shape());
    if (copy.size() > 0) context_.get_state(output.bound_to, to);
    outputs[i] = {output.name, ValueKind::tensor, {std::move(copy)}};
  }
  return outputs;
}

std::vector<NamedTensor> Runner::outputs() const { return spelled(output_values()); }

std::vector<IngotTensorInfo> Runner::declared_outputs() const {
  std::vector<IngotTensorInfo> outputs(model_.output_count());
  for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = model_.output(i);
  return outputs;
}

}  // namespace ingot::cli
