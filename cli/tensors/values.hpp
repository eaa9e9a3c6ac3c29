// A model's inputs and outputs may be sequences, maps and optionals, but files and reports hold only named
// tensors. A map is NAME/keys and NAME/values.
// The tensors of a sequence are NAME/0, NAME/1 and so on. NAME/empty stands for a sequence that has none, and
// NAME/none for an optional that is empty; what those two hold does not count.
#pragma once

#include <ingot/ingot.h>

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/tensors/compare.hpp"
#include "cli/tensors/stored_tensor.hpp"
#include "compiler/frontends/onnx/model_file.hpp"

namespace ingot::cli {

using ValueKind = NamedValue::Kind;

std::vector<NamedTensor> spelled(std::span<const NamedValue> values);

struct StoredValue {
  ValueKind kind = ValueKind::tensor;
  std::vector<StoredTensor> tensors;
};

/// Like `match_by_name`: for each of `ports`, what is meant for it, if anything.
std::vector<std::optional<StoredValue>> match_values(std::span<const StoredTensor> tensors,
                                                     std::span<const IngotTensorInfo> ports,
                                                     std::string_view role);

/// Of two values for one port: whether they are both empty, or have equally many tensors.
Comparison compare_lengths(const NamedValue& actual, ValueKind expected_kind, size_t expected_count);

struct LengthMismatch {
  std::string name;
  Comparison comparison;
};

/// For the outputs of two builds of one model. If there is none, they are spelled with the same names.
std::optional<LengthMismatch> first_length_mismatch(std::span<const NamedValue> actual,
                                                    std::span<const NamedValue> expected);

}  // namespace ingot::cli
