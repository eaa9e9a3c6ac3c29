#include "compiler/frontends/onnx/graph/model_inputs.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "compiler/frontends/onnx/file/declarations.hpp"
#include "compiler/frontends/onnx/file/defaults.hpp"
#include "compiler/frontends/onnx/file/tensor_reader.hpp"
#include "compiler/frontends/onnx/graph/input_shapes.hpp"
#include "compiler/frontends/onnx/import_options.hpp"
#include "compiler/frontends/onnx/values/packed_sequences.hpp"
#include "compiler/frontends/onnx/values/strings.hpp"
#include "compiler/ops/core/formula.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/narrow_types.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

using runtime::Declaration;

std::vector<Declaration::Dimension> dimensions_of(const Shape& shape) {
  std::vector<Declaration::Dimension> dimensions;
  for (const Expr size : shape) {
    const std::optional<int64_t> fixed = size.as_integer();
    dimensions.push_back(fixed ? Declaration::Dimension(*fixed) : size->name);
  }
  return dimensions;
}

Form form_of_elements(int32_t onnx_type) {
  const DType dtype = element_type_from_onnx(onnx_type);
  return {
      .kind = Datum::Kind::tensor, .dtype = code_type(dtype), .coding = is_coded(dtype) ? dtype : Coding()};
}

class InputDeclarer {
 public:
  InputDeclarer(const ImportOptions& options, const InputShapes& shapes, Builder& graph, Strings& strings)
      : options_(options), shapes_(shapes), graph_(graph), strings_(strings) {}

  Datum plain_or_container(const onnx::ValueInfoProto& input) {
    if (input.type().has_map_type()) return map(input);
    const Form form = declared_form(input);
    Declaration& declaration = view.interface.inputs.emplace_back(declaration_of(input));
    declaration.dtype = name_of(form.coding.value_or(form.dtype));
    Datum datum =
        declaration.is_sequence ? sequence(input, form, declaration) : tensor(input, form, declaration);
    if (declaration.is_optional) {
      const Value presence =
          graph_.input(input.name(), {DType::boolean, {own_size(input.name(), "present"), 0}});
      datum.is_present = scalar(graph_, DType::boolean, presence.dim(0) > 0);
    }
    return datum;
  }

  Datum overridable(const onnx::ValueInfoProto& input, const Tensor& fallback) {
    const Form form = form_holding(input, fallback, "has a default of");
    const std::vector<int64_t>& sizes = fallback.shape();
    Shape shape = has_rank(input) ? shapes_.shape_of(input) : Shape();
    // The default must fit, whatever the file and the flags say.
    const bool has_its_rank = shape.size() == sizes.size();
    shape.resize(sizes.size());
    for (size_t axis = 0; axis < sizes.size(); ++axis) {
      if (!has_its_rank || shape[axis] != sizes[axis]) shape[axis] = own_size(input.name(), axis);
    }
    view.interface.overridable.emplace_back(declaration_of(input)).dtype = name_of(fallback.dtype());
    view.defaults.push_back(*strings_.constant(graph_, fallback).tensor().constant());
    return Datum::of(port(input.name(), form, shape), form.coding);
  }

  Datum bound(const onnx::ValueInfoProto& input, const Tensor& value) {
    form_holding(input, value, "is bound to");
    return strings_.constant(graph_, value);
  }

  void record_constant(const onnx::ValueInfoProto& input, const Datum& weight) {
    Declaration& declaration = view.interface.constants.emplace_back(declaration_of(input));
    declaration.dtype = name_of(weight.coding.value_or(weight.tensor().dtype()));
    declaration.compiled_shape = dimensions_of(weight.tensor().shape());
  }

  CallerView view;

 private:
  static Form form_holding(const onnx::ValueInfoProto& input, const Tensor& value,
                           std::string_view relation) {
    if (const Declaration declared = declaration_of(input); declared.is_packed()) {
      refuse("it is a {}, but {} a tensor", declared.is_sequence ? "sequence" : "map", relation);
    }
    Form form = declared_form(input);
    if (const DType dtype = form.coding.value_or(form.dtype); dtype != value.dtype()) {
      refuse("it is {}, but {} {}", name_of(dtype), relation, name_of(value.dtype()));
    }
    return form;
  }

  [[nodiscard]] bool has_rank(const onnx::ValueInfoProto& input) const {
    return innermost_type(input.type()).tensor_type().has_shape() ||
           options_.input_shapes.contains(input.name());
  }

  Value port(const std::string& name, const Form& form, const Shape& shape) {
    const Value value = graph_.input(name, {form.dtype, shape});
    graph_.graph().inputs.back().coding = form.coding;
    return value;
  }

  Datum tensor(const onnx::ValueInfoProto& input, const Form& form, const Declaration& declaration) {
    Shape shape = shapes_.shape_of(input);
    // The free sizes of an empty optional are 0, whatever those of the same name are.
    for (size_t axis = 0; declaration.is_optional && axis < shape.size(); ++axis) {
      if (!shape[axis].is(Op::constant)) shape[axis] = own_size(input.name(), axis);
    }
    return Datum::of(port(input.name(), form, shape), form.coding);
  }

  Datum map(const onnx::ValueInfoProto& input) {
    const onnx::TypeProto::Map& type = input.type().map_type();
    const Declaration& declaration = view.interface.inputs.emplace_back(declaration_of(input));
    if (declaration.key_dtype != "int64" && declaration.key_dtype != "string") {
      refuse("the keys of a map must be int64 or strings, not {}", declaration.key_dtype);
    }
    constexpr std::array<std::string_view, 4> value_types{"float32", "float64", "int64", "string"};
    if (std::ranges::count(value_types, declaration.dtype) == 0) {
      refuse("the values of a map must be float32, float64, int64 or strings, not {}", declaration.dtype);
    }
    if (options_.input_shapes.contains(input.name())) refuse("it is a map, and so has no shape");
    const Form keys = form_of_elements(type.key_type());
    const Form values = form_of_elements(type.value_type().tensor_type().elem_type());
    const Shape shape{own_size(input.name(), "entries")};
    return {.kind = Datum::Kind::map,
            .parts = {port(input.name(), values, shape), port(input.name(), keys, shape)},
            .coding = values.coding,
            .key_coding = keys.coding};
  }

  /// Files often declare a shape that the tensors lack, so it counts only once one of them is taken out.
  Datum sequence(const onnx::ValueInfoProto& input, const Form& form, Declaration& declaration) {
    Datum datum{.kind = Datum::Kind::mixed, .coding = form.coding};
    datum.parts.push_back(port(input.name(), form, {own_size(input.name(), "elements")}));
    datum.parts.push_back(graph_.input(
        input.name(), {DType::int64, {own_size(input.name(), "count"), own_size(input.name(), "width")}}));
    datum = with_offsets(datum);
    if (!has_rank(input)) return datum;
    const Shape shape = shapes_.shape_of(input);
    declaration.compiled_shape = dimensions_of(shape);
    std::vector<int64_t>& sizes = datum.likely_sizes.emplace_back();
    for (const Expr size : shape) sizes.push_back(size.as_integer().value_or(Datum::any_size));
    return datum;
  }

  const ImportOptions& options_;
  const InputShapes& shapes_;
  Builder& graph_;
  Strings& strings_;
};

}  // namespace

Form declared_form(const onnx::ValueInfoProto& value) {
  const onnx::TypeProto& type = innermost_type(value.type());
  if (!type.has_tensor_type()) {
    refuse("only tensors, sequences of them, optionals of either and plain maps are supported");
  }
  return form_of_elements(type.tensor_type().elem_type());
}

CallerView declare_inputs(const onnx::ModelProto& model, const ImportOptions& options,
                          const InputShapes& shapes, const std::map<std::string, Tensor>& defaults,
                          Builder& graph, Strings& strings, Environment& names) {
  InputDeclarer declarer(options, shapes, graph, strings);
  for (const onnx::ValueInfoProto& input : model.graph().input()) {
    const std::string& name = input.name();
    with_context("input " + in_quotes(name), [&] {
      if (names.defines(name)) {
        if (allows_overriding(model)) declarer.record_constant(input, names[name]);
      } else if (const auto bound = options.bound_inputs.find(name); bound != options.bound_inputs.end()) {
        names.define(name, declarer.bound(input, bound->second));
      } else if (!defaults.contains(name)) {
        names.define(name, declarer.plain_or_container(input));
      }
    });
  }
  for (const onnx::ValueInfoProto& input : model.graph().input()) {
    const auto fallback = defaults.find(input.name());
    if (fallback == defaults.end()) continue;
    with_context("input " + in_quotes(input.name()),
                 [&] { names.define(input.name(), declarer.overridable(input, fallback->second)); });
  }
  return std::move(declarer.view);
}

}  // namespace ingot
