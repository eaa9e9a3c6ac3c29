#include "compiler/frontends/onnx/operators/operands.hpp"

#include <algorithm>

namespace ingot {

Value float_input(const OnnxNode& node, size_t position) {
  const Value x = node.input(position);
  if (!is_float(x.dtype())) refuse("input {} is {} where floats are needed", position, name_of(x.dtype()));
  return x;
}

Value integer_input(const OnnxNode& node, size_t position) {
  return integers(node.input(position), fmt::format("input {}", position));
}

Value scalar_input(const OnnxNode& node, size_t position) {
  return single(node.input(position), fmt::format("input {}", position));
}

std::optional<Exprs> find_list(const OnnxNode& node, std::string_view name, size_t position) {
  if (node.has_input(position)) return sizes_in(integer_input(node, position));
  auto numbers = node.find_attr<Ints>(name);
  if (!numbers) return std::nullopt;
  for (int64_t& number : *numbers) number = std::clamp(number, -largest_size, largest_size);
  return shape_of(*numbers);
}

Exprs required_list(const OnnxNode& node, std::string_view name, size_t position) {
  auto list = find_list(node, name, position);
  if (!list) refuse("{} is missing, as an attribute and as input {}", in_quotes(name), position);
  return std::move(*list);
}

int64_t count_attr(const OnnxNode& node, std::string_view name, std::optional<int64_t> fallback) {
  const int64_t count = fallback ? node.attr(name, *fallback) : node.attr<int64_t>(name);
  if (count < 1 || count > INT32_MAX) refuse("{} is {}, but must be from 1 to {}", name, count, INT32_MAX);
  return count;
}

std::optional<int64_t> find_count(const OnnxNode& node, std::string_view name) {
  return node.attr(name, 0) == 0 ? std::nullopt : std::optional(count_attr(node, name));
}

int64_t attr_between(const OnnxNode& node, std::string_view name, int64_t least, int64_t most) {
  const int64_t value = node.attr(name, 0);
  if (value < least || value > most) {
    refuse_malformed(fmt::format("{} is {}, but must be from {} to {}", name, value, least, most));
  }
  return value;
}

size_t choice_index(const OnnxNode& node, std::string_view name,
                    std::initializer_list<std::string_view> choices) {
  const auto given = node.find_attr<std::string>(name);
  if (!given) return 0;
  const auto* found = std::ranges::find(choices, *given);
  if (found == choices.end()) {
    refuse_malformed(
        fmt::format("{} is {}, but must be one of {}", name, in_quotes(*given), join(choices, ", ")));
  }
  return found - choices.begin();
}

Ints axis_attr(const OnnxNode& node, std::string_view name, size_t count, int64_t least) {
  Ints values = node.attr(name, Ints{});
  if (values.empty()) values.assign(count, least);
  if (values.size() != count) refuse("{} is {}, but its length must be {}", name, list_text(values), count);
  for (const int64_t value : values) {
    if (value < least || value > INT32_MAX) {
      refuse("{} is {}, but each must be from {} to {}", name, list_text(values), least, INT32_MAX);
    }
  }
  return values;
}

WindowSpec window_attrs(const OnnxNode& node, const Shape& kernel) {
  const size_t rank = kernel.size();
  WindowSpec spec{kernel, axis_attr(node, "strides", rank, 1), axis_attr(node, "dilations", rank, 1),
                  axis_attr(node, "pads", 2 * rank, 0)};
  if (node.attr("auto_pad", "").empty()) return spec;
  spec.auto_pad = choice_attr<AutoPad>(node, "auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
  if (spec.auto_pad == AutoPad::valid && spec.pads != Ints(2 * rank, 0)) {
    refuse_malformed("it has pads, but auto_pad is VALID");
  }
  return spec;
}

WindowSpec pooling_attrs(const OnnxNode& node) {
  const size_t rank = node.attr<Ints>("kernel_shape").size();
  WindowSpec spec = window_attrs(node, shape_of(axis_attr(node, "kernel_shape", rank, 1)));
  spec.rounds_up = node.flag("ceil_mode");
  return spec;
}

Shape kernel_of(const OnnxNode& node, Value weights) {
  Shape kernel = spatial_shape(weights);
  if (node.attr("kernel_shape", Ints{}).empty()) return kernel;
  const Ints stated = axis_attr(node, "kernel_shape", kernel.size(), 1);
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    kernel[axis] = node.graph().require_equal(kernel[axis], stated[axis], "the weights and kernel_shape");
  }
  return kernel;
}

Window convolution_window(const OnnxNode& node, Value x, Value weights) {
  return slide_window(node.graph(), spatial_shape(x), window_attrs(node, kernel_of(node, weights))).window;
}

Value plus_bias(Value x, const OnnxNode& node, size_t position, int64_t axis) {
  return node.has_input(position) ? x + along_axis(node.input(position), x, axis) : x;
}

Value parameter_for(Value x, const OnnxNode& node, size_t position) {
  return cast(x.dtype(), as_real(broadcastable(node.input(position), x.shape(), "a parameter")));
}

Value scale_and_shift(Value x, const OnnxNode& node, size_t position) {
  const Value scaled = x * parameter_for(x, node, position);
  return node.has_input(position + 1) ? scaled + parameter_for(x, node, position + 1) : scaled;
}

}  // namespace ingot
