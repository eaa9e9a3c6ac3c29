#include "cli/running/inputs.hpp"

#include <algorithm>
#include <map>
#include <random>
#include <string>

#include "cli/tensors/convert.hpp"
#include "cli/tensors/dlpack.hpp"
#include "cli/tensors/tensor_file.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/narrow_types.hpp"
#include "compiler/support/text.hpp"

namespace ingot::cli {
namespace {

std::string shape_text(const IngotTensorInfo& input) {
  std::vector<std::string> dimensions(input.ndim);
  for (int axis = 0; axis < input.ndim; ++axis) {
    dimensions[axis] = input.shape[axis] < 0 ? input.dim_names[axis] : std::to_string(input.shape[axis]);
  }
  return "[" + join(dimensions, ", ") + "]";
}

/// The sizes that are known so far for the model's free dimensions.
class FreeSizes {
 public:
  FreeSizes(std::span<const IngotTensorInfo> inputs, const ShapeChoices& choices) {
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
    const auto refuse_shape = [&](const std::string& detail) {
      refuse("input {}: expected shape {}{}, given {}", in_quotes(input.name), shape_text(input), detail,
             list_text(shape));
    };
    if (shape.size() != static_cast<size_t>(input.ndim)) refuse_shape("");
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (shape[axis] == unknown || shape[axis] == input.shape[axis]) continue;
      if (input.dim_names[axis] == nullptr) refuse_shape("");
      int64_t& size = sizes_[input.dim_names[axis]];
      if (size != unknown && size != shape[axis]) {
        refuse_shape(fmt::format(" with {}={}", input.dim_names[axis], size));
      }
      size = shape[axis];
    }
  }

  void guess_the_rest(const IngotTensorInfo& input) {
    constexpr int64_t typical_length = 128;
    for (int axis = 0; axis < input.ndim; ++axis) {
      const char* name = input.dim_names[axis];
      if (name != nullptr && sizes_[name] == unknown) sizes_[name] = axis == 0 ? 1 : typical_length;
    }
  }

  [[nodiscard]] std::vector<int64_t> shape_of(const IngotTensorInfo& input) const {
    std::vector<int64_t> shape(input.shape, input.shape + input.ndim);
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const char* name = input.dim_names[axis];
      if (name != nullptr) shape[axis] = sizes_.at(name);
      if (shape[axis] != unknown) continue;
      throw Error(fmt::format("cannot fill input {} of shape {}: the dimension {} is free",
                              in_quotes(input.name), shape_text(input), in_quotes(name)),
                  fmt::format("give it a size with --dim {}=SIZE or --input-shapes, or pass --inputs", name));
    }
    return shape;
  }

 private:
  static constexpr int64_t unknown = -1;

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

}  // namespace

std::vector<Tensor> gather_inputs(std::span<const IngotTensorInfo> inputs,
                                  std::span<const StoredTensor> given, std::optional<FillMode> fill,
                                  const ShapeChoices& shapes) {
  std::vector<std::string> names;
  for (const IngotTensorInfo& input : inputs) names.emplace_back(input.name);
  const std::vector<const StoredTensor*> matched = match_by_name(given, names, "input");

  FreeSizes sizes(inputs, shapes);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (matched[i] != nullptr) sizes.learn(inputs[i], matched[i]->shape);
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    const DType dtype = dtype_of(inputs[i].dtype);
    if (matched[i] != nullptr) {
      with_context("input " + in_quotes(names[i]), [&] { require_convertible(*matched[i], dtype); });
    } else if (!fill) {
      throw Error(fmt::format("input {} ({} {}) is missing", in_quotes(names[i]), name_of(dtype),
                              shape_text(inputs[i])),
                  "add it to the file, or fill it with --fill-mode zeros, ones or random");
    }
  }

  if (shapes.guesses_the_rest) {
    for (const IngotTensorInfo& input : inputs) sizes.guess_the_rest(input);
  }

  std::mt19937 random;  // the default seed: the same inputs every time
  std::vector<Tensor> tensors;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const DType dtype = dtype_of(inputs[i].dtype);
    if (matched[i] != nullptr) {
      const Tensor tensor = matched[i]->load();
      tensors.push_back(with_context("input " + in_quotes(names[i]), [&] { return convert(tensor, dtype); }));
    } else if (fill) {
      tensors.push_back(filled(dtype, sizes.shape_of(inputs[i]), *fill, random));
    }
  }
  return tensors;
}

}  // namespace ingot::cli
