#include "cli/output/console.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_color_sinks.h>

#include <algorithm>
#include <cstdio>
#include <memory>

#include "compiler/support/error.hpp"
#include "compiler/support/files.hpp"

namespace ingot::cli {
namespace {

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("ingot", std::make_shared<spdlog::sinks::stderr_color_sink_st>());
    made.set_pattern("%^%l%$: %v");
    made.set_level(spdlog::level::warn);
    return made;
  }();
  return instance;
}

/// Every line but the first is indented, so a line feed in a name cannot forge a message of its own.
void log(spdlog::level::level_enum level, std::string_view message, std::string_view hint = {}) {
  std::string text = printable_lines(message);
  for (size_t end = text.find('\n'); end != std::string::npos; end = text.find('\n', end + 1)) {
    if (text[end + 1] != ' ') text.insert(end + 1, "  ");
  }
  if (!hint.empty()) text += "\nhint: " + printable(hint);
  logger().log(level, spdlog::string_view_t(text));
}

}  // namespace

void show_steps() { logger().set_level(spdlog::level::info); }

void show_only_errors() { logger().set_level(spdlog::level::err); }

void log_step(std::string_view message) { log(spdlog::level::info, message); }

void log_warning(std::string_view message) { log(spdlog::level::warn, message); }

void log_error(std::string_view message, std::string_view hint) { log(spdlog::level::err, message, hint); }

std::string printable_lines(std::string_view text) {
  std::string result;
  for (size_t end = text.find('\n'); end != std::string_view::npos; end = text.find('\n')) {
    result += printable(text.substr(0, end)) + '\n';
    text.remove_prefix(end + 1);
  }
  return result + printable(text);
}

void print_result(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stdout); }

void print_aside(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

void flush_results() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    refuse("cannot write to standard output: {}", errno_text());
  }
}

std::string time_text(double seconds) {
  if (seconds >= 1) return fmt::format("{:.2f} s", seconds);
  if (seconds >= 1e-3) return fmt::format("{:.2f} ms", seconds * 1e3);
  if (seconds >= 1e-6) return fmt::format("{:.2f} us", seconds * 1e6);
  return fmt::format("{:.0f} ns", seconds * 1e9);
}

std::string bytes_text(uint64_t bytes) {
  constexpr double kibi = 1024;
  auto amount = static_cast<double>(bytes);
  if (amount < kibi) return fmt::format("{} B", bytes);
  for (const char* unit : {"KiB", "MiB"}) {
    amount /= kibi;
    if (amount < kibi) return fmt::format("{:.1f} {}", amount, unit);
  }
  return fmt::format("{:.2f} GiB", amount / kibi);
}

std::string table_text(const std::vector<Row>& rows, std::string_view alignment) {
  std::vector<size_t> widths(alignment.size());
  for (const Row& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], character_count(printable(row[column])));
    }
  }
  std::string text;
  for (const Row& row : rows) {
    std::string line;
    for (size_t column = 0; column < row.size(); ++column) {
      const std::string cell = printable(row[column]);
      const std::string padding(widths[column] - character_count(cell), ' ');
      line += "  " + (alignment[column] == 'r' ? padding + cell : cell + padding);
    }
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

}  // namespace ingot::cli
