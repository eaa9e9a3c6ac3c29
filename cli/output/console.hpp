// Results go to standard output, and logs to standard error.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "compiler/support/unicode.hpp"

namespace ingot::cli {

void show_steps();
void show_only_errors();

/// Shown with -v.
void log_step(std::string_view message);
/// Hidden by -q.
void log_warning(std::string_view message);
void log_error(std::string_view message, std::string_view hint = {});

/// As `printable`, but keeps line feeds.
std::string printable_lines(std::string_view text);

void print_result(std::string_view text);
/// For text that was asked for, when standard output is taken by JSON.
void print_aside(std::string_view text);
/// Refuses if any result could not be written.
void flush_results();

template <class... Args>
void print_line(fmt::format_string<Args...> format, Args&&... args) {
  print_result(printable(fmt::format(format, std::forward<Args>(args)...)) + '\n');
}

/// "412 ns", "1.53 ms"
std::string time_text(double seconds);
/// "96 B", "44.6 MiB"
std::string bytes_text(uint64_t bytes);

using Row = std::vector<std::string>;

/// Text in aligned columns. `alignment` has an 'l' or an 'r' for each column. Each line is indented by two
/// spaces.
std::string table_text(const std::vector<Row>& rows, std::string_view alignment);

}  // namespace ingot::cli
