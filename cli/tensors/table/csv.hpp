// The syntax of CSV, in the dialects that spreadsheets and data frames write.
#pragma once

#include <string>
#include <string_view>

#include "cli/tensors/table/table.hpp"

namespace ingot::cli {

/// The first record is the header. The separator is the one that Excel's `sep=` line names, or else the one
/// that splits the header, and every row into as many cells.
Table parse_csv(std::string_view bytes);

/// Appends `text`, in quotes if it needs them in any dialect.
void append_cell(std::string& csv, std::string_view text);

}  // namespace ingot::cli
