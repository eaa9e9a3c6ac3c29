#pragma once

#include <string_view>

namespace ingot::cli {

/// One line on standard error that is drawn over and over. It appears only on a terminal.
class ProgressBar {
 public:
  explicit ProgressBar(bool is_wanted);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { erase(); }

  void draw(double fraction, std::string_view text) const;
  /// Before anything else is printed.
  void erase() const;

 private:
  bool is_shown_;
};

}  // namespace ingot::cli
