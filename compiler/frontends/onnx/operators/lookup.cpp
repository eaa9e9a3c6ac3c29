#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "compiler/frontends/onnx/graph/general_node.hpp"
#include "compiler/frontends/onnx/operators/operands.hpp"
#include "compiler/frontends/onnx/values/strings.hpp"
#include "compiler/ops/core/lookup.hpp"
#include "compiler/support/narrow_types.hpp"

namespace ingot {
namespace {

/// Whichever of NAME_strings, NAME_int64s, NAME_floats and NAME_tensor the node has.
Tensor list_attr(const GeneralNode& node, const std::string& name) {
  if (auto strings = node.find_attr<std::vector<std::string>>(name + "_strings")) {
    return vector_of(DType::string, std::move(*strings));
  }
  if (auto integers = node.find_attr<Ints>(name + "_int64s")) {
    return vector_of(DType::int64, std::move(*integers));
  }
  if (auto floats = node.find_attr<std::vector<float>>(name + "_floats")) {
    return vector_of(DType::float32, std::move(*floats));
  }
  if (!node.has_attr(name + "_tensor")) refuse("it has no {}", name);
  return node.any_tensor(name + "_tensor");
}

/// A node may have a default for each type.
Tensor default_for(const GeneralNode& node, DType dtype) {
  const std::string string = node.attr("default_string", "_Unused");
  const float real = node.attr("default_float", -0.0F);
  const int64_t integer = node.attr("default_int64", -1);
  if (node.has_attr("default_tensor")) {
    Tensor given = node.any_tensor("default_tensor");
    if (given.dtype() != dtype || given.size() != 1) refuse("the default must be one {}", name_of(dtype));
    return given;
  }
  if (dtype == DType::string) return vector_of(dtype, std::vector{string});
  Tensor number(dtype, {1});
  if (is_float(dtype)) {
    number.set_real(0, real);
  } else {
    number.set_integer(0, integer);
  }
  return number;
}

// Keys are compared as int64. All NaNs are one key, and so are both zeros.
constexpr double the_nan = std::numeric_limits<double>::quiet_NaN();

Ints comparable(const Tensor& keys) {
  Ints numbers(keys.size());
  for (int64_t i = 0; i < keys.size(); ++i) {
    const double real = keys.real_at(i);
    numbers[i] = is_float(keys.dtype()) ? std::bit_cast<int64_t>(std::isnan(real) ? the_nan : real + 0.0)
                                        : keys.integer_at(i);
  }
  return numbers;
}

Value comparable(Value x) {
  if (!is_float(x.dtype())) return cast(DType::int64, x);
  return map(cast(DType::float64, x),
             [](Expr real) { return bitcast(DType::int64, select(ne(real, real), the_nan, real + 0.0)); });
}

enum class Repeats : uint8_t { last_wins, first_wins };

Data look_up(const GeneralNode& node, const Tensor& keys, const Tensor& values,
             Repeats repeats = Repeats::last_wins) {
  const Value x = node.datum(0).tensor();
  const DType dtype = node.datum(0).element_type();
  for (const DType listed : {keys.dtype(), values.dtype()}) {
    if (is_narrow(listed)) refuse("the element type {} is not supported here", name_of(listed));
  }
  if (dtype != keys.dtype()) {
    refuse("the input is {}, but the keys are {}", name_of(dtype), name_of(keys.dtype()));
  }
  if (keys.size() != values.size()) refuse("it has {} keys, but {} values", keys.size(), values.size());
  Ints table = comparable(node.strings().numbered(keys));
  if (repeats == Repeats::first_wins) std::ranges::reverse(table);
  const Value positions = positions_among(comparable(x), table);

  const Tensor listed = node.strings().numbered(values);
  const Tensor fallback = node.strings().numbered(default_for(node, values.dtype()));
  const Tensor all(listed.dtype(), {listed.size() + 1});
  std::ranges::copy(fallback.bytes(), std::ranges::copy(listed.bytes(), all.bytes().begin()).out);
  if (repeats == Repeats::first_wins) {
    with_storage_type(all.dtype(),
                      [&]<class T>(T) { std::ranges::reverse(all.elements<T>().first(listed.size())); });
  }
  const Value answers = node.graph().constant(all);
  const Value y = compute(node.graph(), x.shape(),
                          [&](const Exprs& i) { return answers(cast(DType::index, positions(i))); });
  return {Datum::of(y, values.dtype() == DType::string ? DType::string : Coding())};
}

/// Between strings and integers, in whichever direction suits the input.
Data translate(const GeneralNode& node, std::vector<std::string> strings, Ints integers) {
  const Tensor words = vector_of(DType::string, std::move(strings));
  const Tensor numbers = vector_of(DType::int64, std::move(integers));
  return node.datum(0).holds_strings() ? look_up(node, words, numbers) : look_up(node, numbers, words);
}

Data category_mapper(GeneralNode& node) {
  return translate(node, node.attr<std::vector<std::string>>("cats_strings"), node.attr<Ints>("cats_int64s"));
}

Data label_encoder(GeneralNode& node) {
  // Only version 4 says which of equal keys wins. Before it, ONNX Runtime takes the other one.
  const Repeats repeats = node.opset() >= 4 ? Repeats::last_wins : Repeats::first_wins;
  if (node.opset() >= 2) return look_up(node, list_attr(node, "keys"), list_attr(node, "values"), repeats);
  const auto classes = node.attr<std::vector<std::string>>("classes_strings");
  return translate(node, classes, first_integers(classes.size()));
}

constexpr auto operators = std::to_array<Operator>({
    {"ai.onnx.ml.CategoryMapper", category_mapper},
    {"ai.onnx.ml.LabelEncoder", label_encoder},
});

}  // namespace

OperatorFamily lookup_operators() { return {"Lookup tables", operators}; }

}  // namespace ingot
