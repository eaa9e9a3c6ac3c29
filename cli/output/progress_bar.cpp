#include "cli/output/progress_bar.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "cli/output/console.hpp"

namespace ingot::cli {
namespace {

constexpr std::string_view clear_line = "\r\x1b[K";

bool has_terminal() {
  const char* kind = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

size_t terminal_width() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

ProgressBar::ProgressBar(bool is_wanted) : is_shown_(is_wanted && has_terminal()) {}

void ProgressBar::draw(double fraction, std::string_view text) const {
  if (!is_shown_) return;
  constexpr size_t length = 30;
  const std::string done(static_cast<size_t>(std::clamp(fraction, 0.0, 1.0) * length), '#');
  const std::string line = fmt::format("[{:.<{}}] {}", done, length, text);
  print_aside(std::string(clear_line) + line.substr(0, terminal_width() - 1));
}

void ProgressBar::erase() const {
  if (is_shown_) print_aside(clear_line);
}

}  // namespace ingot::cli
