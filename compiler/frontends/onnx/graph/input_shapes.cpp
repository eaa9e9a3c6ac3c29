#include "compiler/frontends/onnx/graph/input_shapes.hpp"

#include "compiler/frontends/onnx/file/declarations.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

using Dimension = onnx::TensorShapeProto::Dimension;

bool is_fixed(const Dimension& dimension) { return dimension.has_dim_value() && dimension.dim_value() >= 0; }

/// Some exporters write these for "unknown", so two of them need not be equal.
bool is_named(const Dimension& dimension) {
  const std::string& name = dimension.dim_param();
  return !name.empty() && name != "?" && name != "None" && name != "-1" && name != "*";
}

template <class Given>
void refuse_unknown_names(const Given& given, const std::set<std::string>& known, std::string_view flag,
                          std::string_view noun) {
  for (const auto& [name, value] : given) {
    if (known.contains(name)) continue;
    throw Error(fmt::format("{} names {}, but the model has no such {}", flag, in_quotes(name), noun),
                known.empty() ? "it has none" : "it has " + join(known, ", ", in_quotes));
  }
}

const onnx::TypeProto::Tensor& tensor_type_of(const onnx::ValueInfoProto& input) {
  return innermost_type(input.type()).tensor_type();
}

}  // namespace

InputShapes::InputShapes(const onnx::GraphProto& proto, const ImportOptions& options)
    : options_(options), named_(options.dims) {
  std::set<std::string> inputs;
  for (const onnx::ValueInfoProto& input : proto.input()) {
    if (!inputs.insert(input.name()).second) refuse("two inputs are named {}", in_quotes(input.name()));
    learn_from(input);
  }
  refuse_unknown_names(options.input_shapes, inputs, "--input-shapes", "input");
  refuse_unknown_names(options.bound_inputs, inputs, "--bind", "input");
  refuse_unknown_names(options.dims, dimension_names_, "--dim", "dimension");
}

Shape InputShapes::shape_of(const onnx::ValueInfoProto& input) const {
  const auto* given = given_shape(input.name());
  const auto& type = tensor_type_of(input);
  if (!type.has_shape() && given == nullptr) {
    throw Error("the model does not give its rank",
                "give its shape with --input-shapes; a ? leaves a dimension free");
  }
  Shape shape;
  for (int axis = 0; axis < (given != nullptr ? std::ssize(*given) : type.shape().dim_size()); ++axis) {
    const Dimension& dimension = type.has_shape() ? type.shape().dim(axis) : Dimension::default_instance();
    if (given != nullptr && (*given)[axis] >= 0) {
      shape.emplace_back((*given)[axis]);
    } else {
      shape.push_back(size_of(dimension, fmt::format("{}[{}]", input.name(), axis)));
    }
  }
  return shape;
}

Expr InputShapes::size_of(const Dimension& dimension, const std::string& fallback_name) const {
  if (is_fixed(dimension)) return dimension.dim_value();
  if (!is_named(dimension)) return size_named(fallback_name);
  const std::string& name = dimension.dim_param();
  if (const auto fixed = named_.find(name); fixed != named_.end()) return fixed->second;
  return size_named(name.starts_with("size.") ? "model." + name : name);  // the compiler's own are "size.N"
}

const std::vector<int64_t>* InputShapes::given_shape(const std::string& input) const {
  if (const auto bound = options_.bound_inputs.find(input); bound != options_.bound_inputs.end()) {
    return &bound->second.shape();
  }
  const auto found = options_.input_shapes.find(input);
  return found == options_.input_shapes.end() ? nullptr : &found->second;
}

void InputShapes::learn_from(const onnx::ValueInfoProto& input) {
  const auto& declared = tensor_type_of(input).shape().dim();
  for (const Dimension& dimension : declared) {
    if (is_named(dimension)) dimension_names_.insert(dimension.dim_param());
  }
  const auto* given = given_shape(input.name());
  if (given == nullptr || !tensor_type_of(input).has_shape()) return;
  if (std::ssize(*given) != declared.size()) {
    refuse("input {} has rank {}, but is given the shape {}", in_quotes(input.name()), declared.size(),
           list_text(*given));
  }
  for (int axis = 0; axis < declared.size(); ++axis) {
    const int64_t size = (*given)[axis];
    if (size < 0) continue;
    const Dimension& dimension = declared[axis];
    const auto flagged = options_.dims.find(dimension.dim_param());
    const int64_t expected = is_fixed(dimension)              ? dimension.dim_value()
                             : flagged != options_.dims.end() ? flagged->second
                                                              : size;
    if (size != expected) {
      refuse("axis {} of input {} has size {}, but is given the shape {}", axis, in_quotes(input.name()),
             expected, list_text(*given));
    }
    if (is_named(dimension)) named_.try_emplace(dimension.dim_param(), size);
  }
}

}  // namespace ingot
