#include "cli/tensors/table/csv.hpp"

#include <csv.h>

#include <algorithm>
#include <new>
#include <optional>
#include <utility>
#include <vector>

#include "compiler/support/error.hpp"
#include "compiler/support/text.hpp"
#include "compiler/support/unicode.hpp"

namespace ingot::cli {
namespace {

/// Where two fit, the earlier is meant: a comma is common within a cell, and a tab is not.
constexpr std::string_view separators = "\t;,|";

/// What is left of a file.
struct Lines {
  std::string_view text;
  uint32_t taken = 0;

  /// With its end. Python on Windows doubles the carriage return, if it is not told otherwise.
  std::string_view take() {
    size_t length = std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; }) - text.begin();
    const std::string_view end = text.substr(length);
    length += end.starts_with("\r\r\n") ? 3 : end.starts_with("\r\n") ? 2 : end.empty() ? 0 : 1;
    const std::string_view line = text.substr(0, length);
    text.remove_prefix(length);
    ++taken;
    return line;
  }
};

struct Dialect {
  char separator;
  bool is_padded;  ///< spaces around a cell are no part of it
};

/// Feeds libcsv a line at a time, so as to know where each record begins.
class Records {
 public:
  Records(Lines lines, Dialect dialect, Cells& cells) : lines_(lines), cells_(cells) {
    csv_init(&parser_, strict);
    csv_set_delim(&parser_, dialect.separator);
    if (!dialect.is_padded) csv_set_space_func(&parser_, [](unsigned char) { return 0; });
    csv_set_blk_size(&parser_, lines.text.size() / 16 + 1024);  // its buffer grows by this, and never doubles
  }
  Records(const Records&) = delete;
  Records& operator=(const Records&) = delete;
  ~Records() { csv_free(&parser_); }

  /// Appends the cells of the next record, and counts them. An empty line has none.
  std::optional<size_t> next() {
    if (lines_.text.empty()) return std::nullopt;
    line_ = lines_.taken + 1;
    first_cell_ = cells_.size();
    do {
      feed(lines_.take());
    } while (is_within_quotes() && !lines_.text.empty());
    if (lines_.text.empty() && csv_fini(&parser_, add_cell, nullptr, &cells_) != 0) fail("is never closed");
    return cells_.size() - first_cell_;
  }

  /// Where the last record began.
  [[nodiscard]] uint32_t line() const { return line_; }

 private:
  static constexpr unsigned char strict = CSV_STRICT | CSV_STRICT_FINI;

  static void add_cell(void* text, size_t size, void* cells) {
    static_cast<Cells*>(cells)->push_back({static_cast<const char*>(text), size});
  }

  [[nodiscard]] bool is_within_quotes() const { return parser_.quoted != 0; }

  size_t parse(std::string_view text) {
    return csv_parse(&parser_, text.data(), text.size(), add_cell, nullptr, &cells_);
  }

  void feed(std::string_view text) {
    if (text.find('\0') != std::string_view::npos) {
      throw Error(fmt::format("line {} holds a zero byte, so it is not text", lines_.taken), encoding_hint);
    }
    for (text.remove_prefix(parse(text)); !text.empty(); text.remove_prefix(parse(text))) {
      if (csv_error(&parser_) != CSV_EPARSE) throw std::bad_alloc();
      if (is_within_quotes()) fail("is closed before the cell ends");
      // In a cell that did not begin with a quote, one is a letter like any other: 5" disk.
      csv_set_opts(&parser_, 0);
      text.remove_prefix(parse(text.substr(0, 1)));
      csv_set_opts(&parser_, strict);
    }
  }

  [[noreturn]] void fail(std::string_view fault) const {
    throw Error(fmt::format("line {}, column {}: a quote {}", line_, cells_.size() - first_cell_ + 1, fault),
                "put the whole cell in quotes, and double each quote within it");
  }

  Lines lines_;
  Cells& cells_;
  csv_parser parser_{};
  uint32_t line_ = 0;
  size_t first_cell_ = 0;
};

/// Leaves `cells` empty.
std::vector<std::string> take_header(Records& records, Cells& cells) {
  std::vector<std::string> header;
  while (header.empty() && records.next()) {
    for (size_t column = 0; column < cells.size(); ++column) header.emplace_back(cells[column]);
    if (header.size() == 1 && trimmed(header[0]).empty()) header.clear();
    cells.shrink_to(0);
  }
  return header;
}

/// Nothing, if the dialect does not fit it.
std::vector<std::string> header_in(Dialect dialect, Lines lines) try {
  Cells cells;
  Records records(lines, dialect, cells);
  return take_header(records, cells);
} catch (const Error&) {
  return {};
}

Table table_of(Lines lines, char separator) {
  // A category may begin with a space, and pandas keeps it. Only a header shows that spaces are for the eye.
  const bool is_padded = header_in({separator, true}, lines) != header_in({separator, false}, lines);
  Table table{.separator = separator};
  Records records(lines, {separator, is_padded}, table.cells);
  table.header = take_header(records, table.cells);
  table.header_line = records.line();
  if (table.header.empty()) refuse("it is empty");

  const size_t width = table.header.size();
  size_t row_count = 0;
  while (const std::optional<size_t> count = records.next()) {
    const bool is_blank = count == 0 || (count == 1 && trimmed(table.cells[table.cells.size() - 1]).empty());
    if (count == width) {
      table.lines.push_back(records.line());
      row_count = table.lines.size();
    } else if (!is_blank) {
      throw Error(fmt::format("line {} has {}, but the header on line {} has {}", records.line(),
                              counted(*count, "cell"), table.header_line, width),
                  fmt::format("the header must come first, and a cell that holds {} must be in quotes",
                              separator == '\t' ? "a tab" : in_quotes({&separator, 1})));
    } else if (width == 1) {
      // This is how a spreadsheet writes the empty cell of a single column. It is a row if another follows.
      table.cells.push_back("");
      table.lines.push_back(records.line());
    } else {
      table.cells.shrink_to(row_count * width);
    }
  }
  table.lines.resize(row_count);
  return table;
}

/// Takes the line `sep=;` if it comes first.
std::optional<char> take_declared_separator(Lines& lines) {
  Lines rest = lines;
  std::string_view line = rest.take();
  if (line.starts_with('"')) line.remove_prefix(1);
  constexpr std::string_view key = "sep=";
  if (!line.starts_with(key) || line.size() == key.size()) return std::nullopt;
  const char separator = line[key.size()];
  if (separator == '\r' || separator == '\n' || separator == '"') return std::nullopt;
  const std::string may_follow{separator, '"', '\r', '\n'};
  if (line.find_first_not_of(may_follow, key.size()) != std::string_view::npos) return std::nullopt;
  lines = rest;
  return separator;
}

Table table_of(Lines lines) {
  if (const std::optional<char> separator = take_declared_separator(lines))
    return table_of(lines, *separator);
  // If no separator fits every row, the fault is told in terms of the one that splits the header most.
  char likeliest = Table::no_separator;
  size_t most_columns = 1;
  for (const char separator : separators) {
    const size_t columns = header_in({separator, true}, lines).size();
    if (columns <= 1) continue;
    try {
      return table_of(lines, separator);
    } catch (const Error&) {
      if (columns > most_columns) likeliest = separator;
      most_columns = std::max(most_columns, columns);
    }
  }
  return table_of(lines, likeliest);
}

}  // namespace

Table parse_csv(std::string_view bytes) {
  constexpr std::string_view byte_order_mark = "\uFEFF";
  const std::string decoded = decode_text(bytes);
  std::string_view text = decoded;
  while (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  Table table = table_of({text});
  table.came_as_utf8 = is_utf8(bytes);
  return table;
}

void append_cell(std::string& csv, std::string_view text) {
  const bool is_plain = !text.empty() && trimmed(text) == text &&
                        text.find_first_of(separators) == std::string_view::npos &&
                        text.find_first_of("\"\r\n") == std::string_view::npos;
  if (is_plain) {
    csv += text;
    return;
  }
  const std::string source(text);  // libcsv writes nothing for the null pointer that an empty view may have
  const size_t start = csv.size();
  const size_t size = csv_write(nullptr, 0, source.data(), source.size());
  csv.resize(start + size);
  csv_write(csv.data() + start, size, source.data(), source.size());
}

}  // namespace ingot::cli
