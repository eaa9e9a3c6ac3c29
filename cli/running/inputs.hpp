// Gathers a value for each input of a model: from files, or made up.
#pragma once

#include <cstdint>
#include <ingot/ingot.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/running/shape_flags.hpp"
#include "cli/tensors/stored_tensor.hpp"
#include "cli/tensors/table/table_inputs.hpp"
#include "compiler/frontends/onnx/model_file.hpp"

namespace ingot::cli {

/// Random floats lie in [0, 1), and random integers are 0 or 1, which is safe for indices and masks. They
/// are the same on every run. Strings are always empty.
enum class FillMode : uint8_t { zeros, ones, random };

/// Converts each given tensor to its input's type. Fills the other inputs, or refuses if there is no `fill`.
/// A filled input's free dimensions come from `shapes`, or from a given tensor with the same dimension.
/// A filled sequence has one tensor. An input that is optional or has a default is filled only if `shapes`
/// names it.
/// No tensor is loaded until the names, types and shapes of all are known to fit.
std::vector<NamedValue> gather_inputs(std::span<const IngotTensorInfo> inputs,
                                      std::span<const StoredTensor> given, std::optional<FillMode> fill,
                                      const ShapeChoices& shapes);

struct InputWishes {
  TableFlags table;
  std::optional<FillMode> fill;
  ShapeChoices shapes;
  bool leaves_out_caches = false;  ///< that no file gives, so that the Context's own are used
};

/// The same from files, in the order in which a run takes them.
std::vector<NamedValue> read_inputs(const Model& model, std::span<const std::string> files,
                                    const InputWishes& wishes);

}  // namespace ingot::cli
