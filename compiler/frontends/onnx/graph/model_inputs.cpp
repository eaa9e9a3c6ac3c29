#include "compiler/frontends/onnx/graph/graph_importer.hpp"

#include "compiler/frontends/onnx/graph/input_shapes.hpp"
#include "compiler/frontends/onnx/import_options.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/narrow_types.hpp"
#include "compiler/support/text.hpp"

namespace ingot {

void declare_inputs(const onnx::GraphProto& proto, const ImportOptions& options, const InputShapes& shapes,
                    Builder& graph, Strings& strings, Environment& names) {
  for (const onnx::ValueInfoProto& input : proto.input()) {
    try {
      if (names.defines(input.name())) continue;
      if (!input.type().has_tensor_type()) refuse("only tensors can be a model's inputs");
      const DType dtype = element_type_from_onnx(input.type().tensor_type().elem_type());
      if (const auto bound = options.bound_inputs.find(input.name()); bound != options.bound_inputs.end()) {
        if (bound->second.dtype() != dtype) {
          refuse("it is {}, but is bound to {}", name_of(dtype), name_of(bound->second.dtype()));
        }
        names.define(input.name(), strings.constant(graph, bound->second));
        continue;
      }
      const Value value = graph.input(input.name(), {code_type(dtype), shapes.shape_of(input)});
      const Coding coding = is_coded(dtype) ? dtype : Coding();
      graph.graph().inputs.back().coding = coding;
      names.define(input.name(), Datum::of(value, coding));
    } catch (const Error& error) {
      throw error.within("input " + in_quotes(input.name()));
    }
  }
}

}  // namespace ingot
