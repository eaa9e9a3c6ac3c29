// Gives the columns of a table to the inputs of a model.
#pragma once

#include <ingot/ingot.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/tensors/stored_tensor.hpp"
#include "cli/tensors/table/table.hpp"

namespace ingot::cli {

/// What a user may say about a table that does not speak for itself.
struct TableFlags {
  std::vector<std::string> columns;  ///< each is "INPUT=A,B,C", or "A,B,C" for the only input
  std::string decimal;               ///< "point", "comma" or empty
};

struct TableRequest {
  std::vector<IngotTensorInfo> inputs;
  TableFlags flags;
  bool needs_every_input = false;  ///< but for those that a run may leave out
  std::function<void(std::string_view)> warn = [](std::string_view) {};
};

/// An input gets the columns that the flags list for it, or else the column of its name. If one matrix is
/// left, or the only input, it gets all other columns in order. The tensors have their inputs' types.
std::vector<StoredTensor> table_inputs(Table table, const TableRequest& request);

}  // namespace ingot::cli
