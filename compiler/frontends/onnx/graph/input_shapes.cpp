#include "compiler/frontends/onnx/graph/input_shapes.hpp"

#include "compiler/frontends/onnx/file/declarations.hpp"
#include "compiler/frontends/onnx/file/defaults.hpp"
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

const std::string& key_of(const std::string& name) { return name; }
template <class Value>
const std::string& key_of(const std::pair<const std::string, Value>& entry) {
  return entry.first;
}

template <class Given>
void refuse_unknown_names(const Given& given, const std::set<std::string>& known, std::string_view flag,
                          std::string_view noun) {
  for (const auto& entry : given) {
    const std::string& name = key_of(entry);
    if (known.contains(name)) continue;
    throw Error(fmt::format("{} names {}, but the model has no such {}", flag, in_quotes(name), noun),
                known.empty() ? "it has none" : "it has " + join(known, ", ", in_quotes));
  }
}

const onnx::TypeProto::Tensor& tensor_type_of(const onnx::ValueInfoProto& input) {
  return innermost_type(input.type()).tensor_type();
}

const std::vector<int64_t>* given_shape(const ImportOptions& options, const std::string& input) {
  if (const auto bound = options.bound_inputs.find(input); bound != options.bound_inputs.end()) {
    return &bound->second.shape();
  }
  const auto found = options.input_shapes.find(input);
  return found == options.input_shapes.end() ? nullptr : &found->second;
}

/// Holds a given shape against the model's and against --dim.
void check_given(const onnx::ValueInfoProto& input, const std::vector<int64_t>& given,
                 const ImportOptions& options) {
  const auto& declared = tensor_type_of(input).shape().dim();
  if (std::ssize(given) != declared.size()) {
    refuse("input {} has rank {}, but is given the shape {}", in_quotes(input.name()), declared.size(),
           list_text(given));
  }
  for (int axis = 0; axis < declared.size(); ++axis) {
    const int64_t size = given[axis];
    const Dimension& dimension = declared[axis];
    const auto flagged = options.dims.find(dimension.dim_param());
    const int64_t expected = is_fixed(dimension)             ? dimension.dim_value()
                             : flagged != options.dims.end() ? flagged->second
                                                             : size;
    if (size >= 0 && size != expected) {
      refuse("axis {} of input {} has size {}, but is given the shape {}", axis, in_quotes(input.name()),
             expected, list_text(given));
    }
  }
}

/// By their names. Fixing a dimension in one input fixes it in the others, unless the flags give it two
/// sizes.
std::map<std::string, int64_t> fixed_dimensions(const onnx::GraphProto& proto, const ImportOptions& options) {
  std::map<std::string, std::set<int64_t>> sizes;
  for (const onnx::ValueInfoProto& input : proto.input()) {
    const auto* given = given_shape(options, input.name());
    if (given == nullptr || !tensor_type_of(input).has_shape()) continue;
    // ONNX Runtime takes any shape for a declared scalar, and programs count on it.
    if (tensor_type_of(input).shape().dim().empty() && !options.bound_inputs.contains(input.name())) continue;
    check_given(input, *given, options);
    for (size_t axis = 0; const Dimension& dimension : tensor_type_of(input).shape().dim()) {
      const int64_t size = (*given)[axis++];
      if (size >= 0 && is_named(dimension)) sizes[dimension.dim_param()].insert(size);
    }
  }
  std::map<std::string, int64_t> fixed = options.dims;
  for (const auto& [name, given] : sizes) {
    if (given.size() == 1 && !options.separate_dims.contains(name)) fixed.try_emplace(name, *given.begin());
  }
  return fixed;
}

/// The compiler's own sizes are "size.N".
Expr size_called(const std::string& name) {
  return size_named(name.starts_with("size.") ? "model." + name : name);
}

}  // namespace

Expr own_size(const std::string& input, std::string_view part) {
  return size_called(fmt::format("{}[{}]", input, part));
}

void check_input_flags(const onnx::GraphProto& proto, const ImportOptions& options) {
  std::set<std::string> inputs;
  std::set<std::string> dimensions;
  for (const onnx::ValueInfoProto& input : proto.input()) {
    if (!inputs.insert(input.name()).second) refuse("two inputs are named {}", in_quotes(input.name()));
    for (const Dimension& dimension : tensor_type_of(input).shape().dim()) {
      if (is_named(dimension)) dimensions.insert(dimension.dim_param());
    }
  }
  refuse_unknown_names(options.input_shapes, inputs, "--input-shapes", "input");
  refuse_unknown_names(options.bound_inputs, inputs, "--bind", "input");
  const std::unordered_set<std::string> weights = weight_names(proto);
  std::erase_if(inputs, [&](const std::string& name) { return !weights.contains(name); });
  refuse_unknown_names(options.overridable, inputs, "--overridable", "input with a default");
  refuse_unknown_names(options.dims, dimensions, "--dim", "dimension");
  refuse_unknown_names(options.separate_dims, dimensions, "--separate-dim", "dimension");
}

InputShapes::InputShapes(const onnx::GraphProto& proto, const ImportOptions& options) {
  const std::unordered_set<std::string> weights = weight_names(proto);
  const std::map<std::string, int64_t> fixed = fixed_dimensions(proto, options);
  for (const onnx::ValueInfoProto& input : proto.input()) {
    const auto* given = given_shape(options, input.name());
    if (given == nullptr && !tensor_type_of(input).has_shape()) continue;
    add(input, input.type().has_tensor_type() && !weights.contains(input.name()), given, fixed);
  }
  std::erase_if(named_axes_,
                [&](const NamedAxis& axis) { return options.separate_dims.contains(axis.name); });
}

void InputShapes::add(const onnx::ValueInfoProto& input, bool gives_hints, const std::vector<int64_t>* given,
                      const std::map<std::string, int64_t>& fixed) {
  const auto& type = tensor_type_of(input);
  Shape& shape = shapes_[input.name()];
  std::map<std::string, int> repeats;
  for (int axis = 0; axis < (given != nullptr ? std::ssize(*given) : type.shape().dim_size()); ++axis) {
    const Dimension& dimension =
        axis < type.shape().dim_size() ? type.shape().dim(axis) : Dimension::default_instance();
    const std::string& name = dimension.dim_param();
    if (given != nullptr && (*given)[axis] >= 0) {
      shape.emplace_back((*given)[axis]);
    } else if (is_fixed(dimension) || fixed.contains(name)) {
      shape.emplace_back(is_fixed(dimension) ? dimension.dim_value() : fixed.at(name));
    } else {
      const bool takes_name = is_named(dimension) && (!gives_hints || names_.insert(name).second);
      shape.push_back(takes_name ? size_called(name) : own_size(input.name(), axis));
      if (is_named(dimension) && gives_hints) named_axes_.push_back({shape.back(), name, repeats[name]++});
    }
  }
}

Shape InputShapes::shape_of(const onnx::ValueInfoProto& input) const {
  if (const auto found = shapes_.find(input.name()); found != shapes_.end()) return found->second;
  throw Error("the model does not give its rank",
              "give its shape with --input-shapes; a ? leaves a dimension free");
}

bool InputShapes::lacks_rank(const onnx::ValueInfoProto& input) const {
  return innermost_type(input.type()).has_tensor_type() && !declaration_of(input).is_sequence &&
         !shapes_.contains(input.name());
}

void InputShapes::set_rank(const std::string& input, size_t rank) {
  Shape& shape = shapes_[input] = {};
  while (shape.size() < rank) shape.push_back(own_size(input, shape.size()));
}

InputShapes InputShapes::assuming(const SizeHints& hints) const {
  InputShapes hinted = *this;
  for (auto& [input, shape] : hinted.shapes_) {
    for (Expr& size : shape) size = hints.contains(size) ? hints.at(size) : size;
  }
  return hinted;
}

}  // namespace ingot
