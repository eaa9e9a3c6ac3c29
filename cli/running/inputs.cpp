#include "cli/running/inputs.hpp"

#include <algorithm>
#include <map>
#include <random>
#include <string>

#include "cli/output/console.hpp"
#include "cli/tensors/convert.hpp"
#include "cli/tensors/dlpack.hpp"
#include "cli/tensors/tensor_file.hpp"
#include "cli/tensors/values.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/narrow_types.hpp"
#include "compiler/support/text.hpp"

namespace ingot::cli {
namespace {

std::string shape_text(const IngotTensorInfo& input) {
  if (input.rank_varies != 0) return "of any shape";
  std::vector<std::string> dimensions(input.ndim);
  for (int axis = 0; axis < input.ndim; ++axis) {
    dimensions[axis] = input.shape[axis] < 0 ? input.dim_names[axis] : std::to_string(input.shape[axis]);
  }
  return "[" + join(dimensions, ", ") + "]";
}

/// The sizes that are known so far for the model's free dimensions. A name is only a hint: its first size
/// fills the dimensions that have none of their own.
class FreeSizes {
 public:
  FreeSizes(std::span<const IngotTensorInfo> inputs, const ShapeChoices& choices)
      : chosen_(choices.input_shapes) {
    for (const IngotTensorInfo& input : inputs) {
      for (const char* name : std::span(input.dim_names, input.ndim)) {
        if (name != nullptr) sizes_[name] = unknown;
      }
    }
    for (const auto& [name, size] : choices.dims) {
      if (!sizes_.contains(name)) {
        const std::string known =
            join(sizes_, ", ", [](const auto& entry) { return in_quotes(entry.first); });
        refuse("--dim: the model has no free dimension {}; it has: {}", in_quotes(name),
               known.empty() ? "none" : known);
      }
      sizes_[name] = size;
    }
    for (const auto& [name, shape] : choices.input_shapes) {
      const auto input = std::ranges::find(inputs, name, &IngotTensorInfo::name);
      if (input == inputs.end()) {
        refuse("--input-shapes: the model has no input {}; its inputs are: {}", in_quotes(name),
               join(inputs, ", ", [](const IngotTensorInfo& known) { return in_quotes(known.name); }));
      }
      learn(*input, shape);
    }
  }

  void learn(const IngotTensorInfo& input, const std::vector<int64_t>& shape) {
    if (input.rank_varies != 0) return;
    const auto refuse_shape = [&](const std::string& expected) {
      refuse("input {}: expected shape {}, given {}", in_quotes(input.name), expected, list_text(shape));
    };
    if (shape.size() != static_cast<size_t>(input.ndim)) refuse_shape(shape_text(input));
    const auto chosen = chosen_.find(input.name);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == unknown || shape[axis] == input.shape[axis]) continue;
      if (input.dim_names[axis] == nullptr) refuse_shape(shape_text(input));
      if (chosen != chosen_.end() && chosen->second[axis] != unknown && chosen->second[axis] != shape[axis]) {
        refuse_shape(list_text(chosen->second) + " from --input-shapes");
      }
      if (int64_t& size = sizes_[input.dim_names[axis]]; size == unknown) size = shape[axis];
    }
  }

  void guess_the_rest(const IngotTensorInfo& input) {
    constexpr int64_t typical_length = 128;
    for (int axis = 0; axis < input.ndim; ++axis) {
      const char* name = input.dim_names[axis];
      if (name != nullptr && sizes_[name] == unknown) sizes_[name] = axis == 0 ? 1 : typical_length;
    }
  }

  [[nodiscard]] bool knows_shape_of(const IngotTensorInfo& input) const {
    return std::ranges::all_of(std::span(input.dim_names, input.ndim), [&](const char* name) {
      return name == nullptr || sizes_.at(name) != unknown;
    });
  }

  [[nodiscard]] std::vector<int64_t> shape_of(const IngotTensorInfo& input) const {
    const auto chosen = chosen_.find(input.name);
    std::vector<int64_t> shape = chosen != chosen_.end() ? chosen->second : std::vector(input.ndim, unknown);
    if (input.rank_varies != 0) {
      if (chosen != chosen_.end() && std::ranges::count(shape, unknown) == 0) return shape;
      throw Error(
          fmt::format("cannot fill input {}, whose tensors may have any shape", in_quotes(input.name)),
          "give them one with --input-shapes, or pass --inputs");
    }
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const char* name = input.dim_names[axis];
      if (shape[axis] == unknown) shape[axis] = name != nullptr ? sizes_.at(name) : input.shape[axis];
      if (shape[axis] != unknown) continue;
      throw Error(fmt::format("cannot fill input {} of shape {}: the dimension {} is free",
                              in_quotes(input.name), shape_text(input), in_quotes(name)),
                  fmt::format("give it a size with --dim {}=SIZE or --input-shapes, or pass --inputs", name));
    }
    return shape;
  }

 private:
  static constexpr int64_t unknown = -1;

  const std::map<std::string, std::vector<int64_t>>& chosen_;
  std::map<std::string, int64_t> sizes_;
};

Tensor filled(DType dtype, const std::vector<int64_t>& shape, FillMode mode, std::mt19937& random) {
  // Few enough bits that no type rounds a value up to 1.
  const int bits = is_half(dtype) ? 8 : 24;
  const auto next = [&]() -> double {
    if (mode != FillMode::random) return mode == FillMode::ones ? 1 : 0;
    if (!is_real(dtype)) return static_cast<double>(random() % 2);
    return static_cast<double>(random() % (1U << bits)) / (1U << bits);
  };
  Tensor tensor(dtype, shape);
  if (dtype == DType::string) return tensor;
  for (int64_t position = 0; position < tensor.size(); ++position) tensor.set_real(position, next());
  return tensor;
}

bool may_be_left_out(const IngotTensorInfo& input) {
  return input.is_optional != 0 || input.has_default != 0 || input.is_state != 0;
}

/// Of one of the tensors that make up the input.
DType part_type(const IngotTensorInfo& input, size_t position) {
  return dtype_of(input.is_map != 0 && position == 0 ? input.key_dtype : input.dtype);
}

std::string type_text(const IngotTensorInfo& input) {
  const std::string_view dtype = name_of(dtype_of(input.dtype));
  if (input.is_map != 0) return fmt::format("map from {} to {}", name_of(dtype_of(input.key_dtype)), dtype);
  return fmt::format("{}{} {}", input.is_sequence != 0 ? "sequence of " : "", dtype, shape_text(input));
}

void require_fit(const IngotTensorInfo& input, const std::optional<StoredValue>& given, bool can_fill) {
  if (given) {
    for (size_t position = 0; const StoredTensor& tensor : given->tensors) {
      const DType dtype = part_type(input, position++);
      with_context("input " + in_quotes(input.name), [&] { require_convertible(tensor, dtype); });
    }
  } else if (!can_fill && !may_be_left_out(input)) {
    throw Error(fmt::format("input {} ({}) is missing", in_quotes(input.name), type_text(input)),
                "add it to the file, or fill it with --fill-mode zeros, ones or random");
  }
}

NamedValue loaded(const IngotTensorInfo& input, const StoredValue& given) {
  NamedValue value{input.name, given.kind};
  for (const StoredTensor& stored : given.tensors) {
    const Tensor tensor = stored.load();
    value.tensors.push_back(with_context("input " + in_quotes(input.name), [&] {
      return convert(tensor, part_type(input, value.tensors.size()));
    }));
  }
  return value;
}

/// In the order in which a run takes them.
std::vector<IngotTensorInfo> declared_inputs(const Model& model) {
  std::vector<IngotTensorInfo> inputs;
  for (size_t i = 0; i < model.input_count(); ++i) inputs.push_back(model.input(i));
  for (size_t i = 0; i < model.overridable_count(); ++i) inputs.push_back(model.overridable(i));
  return inputs;
}

std::vector<StoredTensor> without_unused(const Model& model, std::vector<StoredTensor> given) {
  for (size_t i = 0; model.unused_input(i) != nullptr; ++i) {
    const std::string name = model.unused_input(i);
    std::erase_if(given, [&](const StoredTensor& tensor) { return tensor.name == name; });
  }
  return given;
}

void refuse_constants(const Model& model, std::span<const StoredTensor> given) {
  for (size_t i = 0; i < model.constant_count(); ++i) {
    const std::string_view name = model.constant(i).name;
    if (std::ranges::find(given, name, &StoredTensor::name) == given.end()) continue;
    throw Error(fmt::format("the default of input {} is compiled in as a constant", in_quotes(name)),
                fmt::format("to pass another value, compile with --overridable {}", name));
  }
}

}  // namespace

std::vector<NamedValue> gather_inputs(std::span<const IngotTensorInfo> inputs,
                                      std::span<const StoredTensor> given, std::optional<FillMode> fill,
                                      const ShapeChoices& shapes) {
  const std::vector<std::optional<StoredValue>> matched = match_values(given, inputs, "input");
  FreeSizes sizes(inputs, shapes);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (matched[i] && matched[i]->kind == ValueKind::tensor)
      sizes.learn(inputs[i], matched[i]->tensors[0].shape);
  }
  for (size_t i = 0; i < inputs.size(); ++i) require_fit(inputs[i], matched[i], fill.has_value());
  if (shapes.guesses_the_rest) {
    for (const IngotTensorInfo& input : inputs) {
      if (input.is_state == 0) sizes.guess_the_rest(input);
    }
  }

  std::mt19937 random;  // the default seed: the same inputs every time
  std::vector<NamedValue> values;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const IngotTensorInfo& input = inputs[i];
    if (matched[i]) {
      values.push_back(loaded(input, *matched[i]));
    } else if (fill && input.is_map != 0) {
      const auto entry = [&](size_t part) { return filled(part_type(input, part), {1}, *fill, random); };
      values.push_back({input.name, ValueKind::map, {entry(0), entry(1)}});
    } else if (fill && (!may_be_left_out(input) || shapes.input_shapes.contains(input.name) ||
                        (input.is_state != 0 && sizes.knows_shape_of(input)))) {
      values.push_back({input.name,
                        input.is_sequence != 0 ? ValueKind::sequence : ValueKind::tensor,
                        {filled(dtype_of(input.dtype), sizes.shape_of(input), *fill, random)}});
    } else {
      values.push_back({input.name, ValueKind::none});
    }
  }
  return values;
}

std::vector<NamedValue> read_inputs(const Model& model, std::span<const std::string> files,
                                    const InputWishes& wishes) {
  std::vector<IngotTensorInfo> declared = declared_inputs(model);
  for (IngotTensorInfo& input : declared) {
    if (input.bound_to != nullptr && wishes.leaves_out_caches) input.is_optional = 1;
  }
  const std::vector<StoredTensor> given =
      without_unused(model, open_input_files(files, {declared, wishes.table, !wishes.fill, log_warning}));
  refuse_constants(model, given);
  return gather_inputs(declared, given, wishes.fill, wishes.shapes);
}

}  // namespace ingot::cli
