#include "cli/commands/options/compile_flags.hpp"

#include <algorithm>
#include <iterator>

#include "cli/tensors/convert.hpp"
#include "cli/tensors/tensor_file.hpp"
#include "compiler/frontends/onnx/model_file.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot::cli {
namespace {

/// Gives the input's type. The importer checks the shape too, but only once the tensor is unpacked.
DType check_binding(const runtime::Declaration& input, const StoredTensor& value,
                    const ShapeChoices& choices) {
  const std::string type = input.is_sequence ? "sequence" : input.is_map() ? "map" : input.dtype;
  const std::optional<DType> dtype = dtype_named(type);
  if (!dtype) refuse("its type is {}, and only tensors of numbers or strings can be bound", type);
  require_convertible(value, *dtype);
  if (!input.shape) return *dtype;
  if (value.shape.size() != input.shape->size()) {
    refuse("it has rank {}, but is given the shape {}", input.shape->size(), list_text(value.shape));
  }
  for (size_t axis = 0; axis < value.shape.size(); ++axis) {
    const runtime::Declaration::Dimension& dimension = (*input.shape)[axis];
    const auto* name = std::get_if<std::string>(&dimension);
    if (name != nullptr && !choices.dims.contains(*name)) continue;
    const int64_t size = name != nullptr ? choices.dims.at(*name) : std::get<int64_t>(dimension);
    if (size != value.shape[axis]) {
      refuse("its axis {} has size {}, but is given the shape {}", axis, size, list_text(value.shape));
    }
  }
  return *dtype;
}

std::map<std::string, Tensor> read_bound_inputs(const std::string& path, const std::string& model,
                                                const ShapeChoices& choices) {
  const runtime::Interface interface = summarize_model(model).interface;
  const std::vector<StoredTensor> stored = open_tensor_files({&path, 1});
  std::vector<runtime::Declaration> inputs = interface.inputs;
  // An input with a default is no rival for an unnamed array.
  std::ranges::copy_if(interface.overridable, std::back_inserter(inputs),
                       [&](const runtime::Declaration& input) {
                         return std::ranges::count(stored, input.name, &StoredTensor::name) > 0;
                       });
  std::vector<std::string> names(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) names[i] = inputs[i].name;
  const std::vector<const StoredTensor*> values = match_by_name(stored, names, "input");

  std::map<std::string, Tensor> bound;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (values[i] == nullptr) continue;
    with_context("cannot bind input " + in_quotes(names[i]), [&] {
      const DType dtype = check_binding(inputs[i], *values[i], choices);
      bound.emplace(names[i], convert(values[i]->load(), dtype));
    });
  }
  return bound;
}

}  // namespace

const std::map<std::string, WeightType>& weight_types() {
  static const std::map<std::string, WeightType> types{
      {"f16", WeightType::float16}, {"int8", WeightType::int8}, {"int4", WeightType::int4}};
  return types;
}

CompileOptions compile_options(const std::string& model, const CompileFlags& flags,
                               const ShapeFlags& shapes) {
  const ShapeChoices choices = parse_shape_flags(shapes);
  CompileOptions options;
  options.target = flags.target;
  options.optimizations.level = flags.opt_level;
  options.prefers_size = flags.optimize == "size";
  options.is_checked = flags.checked;
  options.padding_mask = flags.padding_mask;
  options.import.trusts_names = !flags.padding_mask.empty();  // or no axis is known to be the mask's
  options.caches = flags.caches;
  options.states = flags.states;
  if (!flags.weights.empty()) options.weights = weight_types().at(flags.weights);
  options.kernel_files = flags.kernels;
  options.link_files = flags.link;
  options.import.input_shapes = choices.input_shapes;
  options.import.dims = choices.dims;
  options.import.separate_dims = {flags.separate_dims.begin(), flags.separate_dims.end()};
  options.import.only_outputs = flags.only_outputs;
  options.import.overridable = {flags.overridable.begin(), flags.overridable.end()};
  if (!flags.bind.empty()) options.import.bound_inputs = read_bound_inputs(flags.bind, model, choices);
  options.optimizations.disabled = {flags.disabled_passes.begin(), flags.disabled_passes.end()};
  return options;
}

std::vector<std::string> files_read(const std::vector<std::string>& models, const CompileFlags& flags) {
  std::vector<std::string> files = models;
  const auto add = [&](const std::vector<std::string>& more) {
    files.insert(files.end(), more.begin(), more.end());
  };
  for (const std::string& model : models) {
    for (const std::string& file : external_files_of_model(model)) {
      if (std::ranges::count(files, file) == 0) files.push_back(file);
    }
  }
  if (!flags.config.empty()) add({flags.config});
  add(flags.kernels);
  add(flags.link);
  add(flags.tuning_records);
  if (!flags.bind.empty()) add(with_external_data({&flags.bind, 1}));
  return files;
}

}  // namespace ingot::cli
