// What operators do with the coded types: strings, and the narrow floats and integers. One that only moves
// elements sees their codes. One that computes is a general operator, which converts with these functions.
#pragma once

#include "compiler/frontends/onnx/operator.hpp"
#include "compiler/frontends/onnx/values/datum.hpp"
#include "compiler/ops/quantized/narrow_codes.hpp"

namespace ingot {

/// What an ordinary operator's results stand for, given these inputs. Refuses codes that it cannot take.
Coding coding_of_results(const Operator& entry, const OnnxNode& node, const Data& inputs);

/// The numbers in a tensor of any type but string. Those of a narrow type come as `decoded` gives them.
Value values_of(const Datum& tensor);

/// The numbers converted to any type but string.
Datum as_type(DType type, Value numbers, Narrowing how = {});

}  // namespace ingot
