#include "cli/tensors/table/table_outputs.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <string_view>

#include "cli/tensors/convert.hpp"
#include "cli/tensors/table/csv.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/narrow_types.hpp"
#include "compiler/support/number_text.hpp"
#include "compiler/support/text.hpp"

namespace ingot::cli {
namespace {

int64_t row_count(const Tensor& tensor) { return tensor.shape().empty() ? 1 : tensor.shape()[0]; }

int64_t column_count(const Tensor& tensor) {
  return tensor.shape().empty() ? 1 : checked_element_count(std::span(tensor.shape()).subspan(1));
}

/// Looking past apostrophes keeps "=1" and "'=1" apart. The label "-1" is a number, and does no harm.
bool looks_like_a_formula(std::string_view text) {
  constexpr std::array<std::string_view, 11> starts{"=",  "+",      "-",      "@",      "\t",    "\r",
                                                    "\n", "\uFF1D", "\uFF0B", "\uFF0D", "\uFF20"};
  if (const std::optional<double> number = number_in<double>(text); number && std::isfinite(*number))
    return false;
  text.remove_prefix(std::min(text.find_first_not_of(" '"), text.size()));
  return std::ranges::any_of(starts, [&](std::string_view start) { return text.starts_with(start); });
}

void append_text(std::string& csv, const std::string& text) {
  append_cell(csv, looks_like_a_formula(text) ? "'" + text : text);
}

std::string number_text(const Tensor& tensor, int64_t position) {
  std::string text = element_text(tensor, position);
  if (!is_real(tensor.dtype()) || tensor.dtype() == DType::float64) return text;
  const double value = tensor.real_at(position);
  // Most readers round to float64 first, which takes the fewest digits of 7.038531e-26 to its neighbour.
  const bool survives = static_cast<float>(number_in<double>(text).value_or(0)) == value;
  return survives ? text : fmt::format("{}", value);
}

/// NAME, or NAME_0, NAME_1 and so on. Keys stand alone if `keys_alone`, and in place of the numbers if not.
std::vector<std::string> header_of(std::span<const NamedTensor> tensors, const ColumnKeys& keys,
                                   bool keys_alone) {
  std::vector<std::string> header;
  for (const auto& [name, tensor] : tensors) {
    const int64_t width = column_count(tensor);
    if (const auto own = keys.find(name); own != keys.end() && std::ssize(own->second) == width) {
      for (const std::string& key : own->second) header.push_back(keys_alone ? key : name + "_" + key);
    } else if (width == 1) {
      header.push_back(name);
    } else {
      for (int64_t column = 0; column < width; ++column) header.push_back(fmt::format("{}_{}", name, column));
    }
  }
  return header;
}

bool repeats_a_name(std::vector<std::string> names) {
  std::ranges::sort(names);
  return std::ranges::adjacent_find(names) != names.end();
}

void require_equal_rows(std::span<const NamedTensor> tensors) {
  const auto title = [](const NamedTensor& output) {
    return in_quotes(output.name) + " " + list_text(output.tensor.shape());
  };
  for (const NamedTensor& output : tensors) {
    if (row_count(output.tensor) == row_count(tensors[0].tensor)) continue;
    throw Error(fmt::format("outputs {} and {} differ in their rows", title(tensors[0]), title(output)),
                "name an .npz file");
  }
}

}  // namespace

std::string encode_csv(std::span<const NamedTensor> tensors, const ColumnKeys& keys, char separator) {
  require_equal_rows(tensors);
  std::vector<std::string> header = header_of(tensors, keys, true);
  if (repeats_a_name(header)) header = header_of(tensors, keys, false);
  if (header.empty()) throw Error("the outputs have no columns", "name an .npz file");

  std::string csv;
  for (const std::string& name : header) {
    append_text(csv, name);
    csv += separator;
  }
  csv.back() = '\n';
  const int64_t rows = row_count(tensors[0].tensor);
  for (int64_t row = 0; row < rows; ++row) {
    for (const auto& [name, tensor] : tensors) {
      const int64_t width = tensor.size() / rows;
      for (int64_t position = row * width; position < (row + 1) * width; ++position) {
        if (tensor.dtype() == DType::string) {
          append_text(csv, tensor.elements<std::string>()[position]);
        } else {
          csv += std::isnan(tensor.real_at(position)) ? "nan" : number_text(tensor, position);
        }
        csv += separator;
      }
    }
    csv.back() = '\n';
  }
  return csv;
}

}  // namespace ingot::cli
