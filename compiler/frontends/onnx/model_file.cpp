#include "compiler/frontends/onnx/model_file.hpp"

#include <unordered_set>

#include "compiler/frontends/onnx/file/declarations.hpp"
#include "compiler/frontends/onnx/file/defaults.hpp"
#include "compiler/frontends/onnx/file/proto_file.hpp"
#include "compiler/frontends/onnx/file/tensor_reader.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/narrow_types.hpp"

namespace ingot {
namespace {

void add_labelled_axes(const onnx::ValueInfoProto& input, std::vector<ModelSummary::LabelledAxis>& axes) {
  const auto& dimensions = input.type().tensor_type().shape().dim();
  for (int axis = 0; axis < dimensions.size(); ++axis) {
    const auto& dimension = dimensions[axis];
    if (dimension.dim_param().empty() && dimension.denotation().empty()) continue;
    axes.push_back({.input = input.name(),
                    .axis = axis,
                    .name = dimension.dim_param(),
                    .denotation = dimension.denotation()});
  }
}

}  // namespace

ModelSummary summarize_model(const std::string& path, const std::vector<std::string>& kernel_files) try {
  const onnx::ModelProto model = load_model(path);
  ModelSummary summary{.producer = model.producer_name(),
                       .operators = operators_in(model, read_kernel_files(kernel_files)),
                       .has_model_version = model.has_model_version()};
  if (!model.producer_version().empty()) summary.producer += " " + model.producer_version();
  for (const auto& [domain, version] : opsets_of(model.opset_import())) {
    summary.opsets[domain.empty() ? "ai.onnx" : domain] = version;
  }

  for (const onnx::TensorProto& weight : model.graph().initializer()) {
    const auto dtype = dtype_named(onnx_type_name(weight.data_type()));
    const std::vector<int64_t> shape(weight.dims().begin(), weight.dims().end());
    summary.weight_bytes += dtype && dtype != DType::string
                                ? packed_bytes(*dtype, checked_element_count(shape))
                                : weight.raw_data().size();
  }
  const std::unordered_set<std::string> weights = weight_names(model.graph());
  runtime::Interface& interface = summary.interface;
  interface.metadata = metadata_of(model);
  for (const onnx::ValueInfoProto& input : model.graph().input()) {
    if (!weights.contains(input.name())) {
      interface.inputs.push_back(declaration_of(input));
      add_labelled_axes(input, summary.labelled_axes);
    } else if (allows_overriding(model)) {
      interface.overridable.push_back(declaration_of(input));
    }
  }
  for (const onnx::ValueInfoProto& output : model.graph().output()) {
    interface.outputs.push_back(declaration_of(output));
  }
  return summary;
} catch (const Error& error) {
  throw error.within("cannot read " + path);
}

}  // namespace ingot
