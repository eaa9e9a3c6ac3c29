#include "cli/tensors/table/table_inputs.hpp"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <span>
#include <utility>

#include "cli/tensors/dlpack.hpp"
#include "cli/tensors/table/cell_reader.hpp"
#include "cli/tensors/table/header.hpp"
#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"

namespace ingot::cli {
namespace {

/// An input, and the columns that it has been given.
struct Feed {
  IngotTensorInfo input;
  std::vector<size_t> columns;

  [[nodiscard]] std::string title() const { return "input " + in_quotes(input.name); }
  [[nodiscard]] bool is_required() const { return input.is_optional == 0 && input.has_default == 0; }
  [[nodiscard]] bool is_wanting() const { return is_required() && columns.empty(); }

  /// How many columns it takes, if that is fixed: a row fills all axes but the first.
  [[nodiscard]] std::optional<size_t> width() const {
    if (input.rank_varies != 0) return std::nullopt;
    const auto row = std::span(input.shape, input.ndim).subspan(std::min(input.ndim, 1));
    if (std::ranges::count(row, -1) != 0) return std::nullopt;
    return checked_element_count(row);
  }

  /// A shape that the input does not take is refused later, as any array's is.
  [[nodiscard]] Tensor shaped(const Tensor& matrix) const {
    if (!width()) return matrix;
    std::vector<int64_t> shape(input.shape, input.shape + input.ndim);
    if (shape.empty()) return matrix.size() == 1 ? matrix.reshaped({}) : matrix;
    shape[0] = matrix.shape()[0];
    return matrix.reshaped(shape);
  }
};

class Matcher {
 public:
  Matcher(const Table& table, std::span<const IngotTensorInfo> inputs)
      : table_(table), header_(table), is_taken_(table.header.size()) {
    for (const IngotTensorInfo& input : inputs) {
      if (input.is_sequence == 0 && input.is_map == 0) feeds_.push_back({input});
    }
    if (std::ranges::count_if(feeds_, &Feed::is_required) == 1)
      only_ = &*std::ranges::find_if(feeds_, &Feed::is_required);
  }

  void match_listed(std::string_view list) {
    const size_t equals = list.find('=');
    const auto named = std::ranges::find_if(feeds_, [&](const Feed& feed) {
      return equals != std::string_view::npos && feed.input.name == list.substr(0, equals);
    });
    Feed* feed = named != feeds_.end() ? &*named : only_;
    if (feed == nullptr) {
      refuse("--columns {} does not begin with INPUT=, for one of: {}", in_quotes(list),
             join(feeds_, ", ", [](const Feed& one) { return in_quotes(one.input.name); }));
    }
    if (named != feeds_.end()) list.remove_prefix(equals + 1);
    if (list.empty()) refuse("--columns names no column for {}", feed->title());
    for (const auto part : std::views::split(list, ',')) {
      const std::string_view name(part.begin(), part.end());
      std::optional<size_t> column = header_.find(name);
      if (!column) column = header_.find_alike(name);
      if (!column) refuse_missing(fmt::format("{}, which --columns names", in_quotes(name)), {});
      give(*feed, *column);
    }
  }

  void match_names() {
    for (const auto find : {&Header::find, &Header::find_alike}) {
      for (Feed& feed : feeds_) {
        const bool takes_one = feed.width() ? feed.width() == 1 : &feed != only_;
        if (!takes_one || !feed.columns.empty()) continue;
        const auto column = with_context(feed.title(), [&] { return (header_.*find)(feed.input.name); });
        if (column && (find == &Header::find || !is_taken_[*column])) give(feed, *column);
      }
    }
  }

  /// One input of many never takes a single column that has another name: that would hide a missing one.
  void match_the_rest(const TableRequest& request) {
    if (std::ranges::count_if(feeds_, &Feed::is_wanting) != 1) return;
    Feed& feed = *std::ranges::find_if(feeds_, &Feed::is_wanting);
    std::vector<size_t> rest = header_.data_columns();
    std::erase_if(rest, [&](size_t column) { return is_taken_[column]; });
    if (feed.width() == 1 && (&feed != only_ || rest.size() != 1)) return;
    header_.require_names(rest);
    if (!feed.width() && !rest.empty()) {
      request.warn(fmt::format("{} has no fixed width, so it gets all {}; choose with --columns",
                               feed.title(), header_.describe(rest)));
    }
    feed.columns = std::move(rest);
  }

  std::vector<Feed> finish(bool needs_every_input) && {
    const bool gives_none =
        std::ranges::all_of(feeds_, [](const Feed& feed) { return feed.columns.empty(); });
    for (const Feed& feed : feeds_) {
      const std::string hint = fmt::format("choose its columns with --columns {}=A,B,...", feed.input.name);
      if (feed.is_wanting() && (needs_every_input || gives_none)) refuse_missing("for " + feed.title(), hint);
      if (feed.columns.empty() || feed.width().value_or(feed.columns.size()) == feed.columns.size()) continue;
      throw Error(fmt::format("{} takes {}, but is given {}", feed.title(), counted(*feed.width(), "column"),
                              header_.describe(feed.columns)),
                  or_check_the_header(hint));
    }
    if (gives_none) refuse("no input is left that a table could give");
    std::erase_if(feeds_, [](const Feed& feed) { return feed.columns.empty(); });
    return std::move(feeds_);
  }

 private:
  void give(Feed& feed, size_t column) {
    feed.columns.push_back(column);
    is_taken_[column] = true;
  }

  /// A title has one cell, and so has a header with a separator that is not known.
  [[nodiscard]] std::string or_check_the_header(const std::string& hint) const {
    if (std::ranges::count(table_.header, "") + 1 < std::ssize(table_.header)) return hint;
    return "the first line must be the header, with commas, semicolons or tabs between its names";
  }

  [[noreturn]] void refuse_missing(const std::string& which, const std::string& hint) const {
    const bool is_garbled =
        std::ranges::any_of(table_.header, [&](const std::string& name) { return table_.is_garbled(name); });
    throw Error(fmt::format("there is no column {}; the header has {}", which,
                            header_.describe(header_.data_columns())),
                is_garbled ? encoding_hint : or_check_the_header(hint));
  }

  const Table& table_;
  Header header_;
  std::vector<bool> is_taken_;
  std::vector<Feed> feeds_;
  Feed* only_ = nullptr;
};

/// A spreadsheet ends with such rows where cells were once used. Others stay, to keep the outputs in step.
void drop_empty_last_rows(Table& table, const TableRequest& request) {
  const auto is_empty = [&](size_t row) {
    return std::ranges::all_of(std::views::iota(size_t{0}, table.header.size()),
                               [&](size_t column) { return trimmed(table.cell(row, column)).empty(); });
  };
  size_t kept = table.row_count();
  while (table.header.size() > 1 && kept > 0 && is_empty(kept - 1)) --kept;
  if (kept == table.row_count()) return;
  request.warn(
      fmt::format("the table's cells are all empty from line {} on, so it ends there", table.lines[kept]));
  table.lines.resize(kept);
}

/// To a model, "Paris " is another category than "Paris".
void warn_of_spaces(const Table& table, std::span<const size_t> columns, const TableRequest& request) {
  for (size_t row = 0; row < table.row_count(); ++row) {
    for (const size_t column : columns) {
      const std::string_view text = table.cell(row, column);
      if (trimmed(text).size() == text.size()) continue;
      request.warn(
          fmt::format("{}: the spaces around {} are part of it", table.place(row, column), excerpt(text)));
      return;
    }
  }
}

}  // namespace

std::vector<StoredTensor> table_inputs(Table table, const TableRequest& request) {
  drop_empty_last_rows(table, request);
  Matcher matcher(table, request.inputs);
  for (const std::string& list : request.flags.columns) matcher.match_listed(list);
  matcher.match_names();
  matcher.match_the_rest(request);
  const std::vector<Feed> feeds = std::move(matcher).finish(request.needs_every_input);

  std::vector<size_t> numeric;
  std::vector<size_t> textual;
  for (const auto& [input, columns] : feeds) {
    std::ranges::copy(columns,
                      std::back_inserter(dtype_of(input.dtype) == DType::string ? textual : numeric));
  }
  std::optional<char> decimal_mark;
  if (!request.flags.decimal.empty()) decimal_mark = request.flags.decimal == "comma" ? ',' : '.';
  CellReader reader(table, std::move(numeric), decimal_mark);

  std::vector<StoredTensor> tensors;
  for (const Feed& feed : feeds) {
    const Tensor matrix = reader.read(feed.columns, dtype_of(feed.input.dtype));
    tensors.push_back(as_stored(feed.input.name, feed.shaped(matrix)));
  }
  warn_of_spaces(table, textual, request);
  return tensors;
}

}  // namespace ingot::cli
