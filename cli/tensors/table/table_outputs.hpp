// Lays the outputs of a model side by side, as a table.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "compiler/frontends/onnx/model_file.hpp"

namespace ingot::cli {

/// By a tensor's name, what its columns stand for: the classes of a ZipMap.
using ColumnKeys = std::map<std::string, std::vector<std::string>>;

/// The first axis of each tensor gives the rows, and the others its columns. Floats read back to the same
/// bits. A text that a spreadsheet would take for a formula gets an apostrophe in front.
std::string encode_csv(std::span<const NamedTensor> tensors, const ColumnKeys& keys, char separator);

}  // namespace ingot::cli
