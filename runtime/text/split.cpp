// Splits strings at a delimiter, or without one at each run of whitespace.
#include <algorithm>

#include "runtime/text/pieces.hpp"
#include "runtime/text/whitespace.hpp"

namespace ingot::text {
namespace {

class Splitter {
 public:
  explicit Splitter(const Call& call)
      : delimiter_(call.text("delimiter")), most_splits_(call.integer("most_splits")) {}

  /// An empty string has no pieces.
  void operator()(std::string_view rest, const auto& take) const {
    if (delimiter_.empty()) rest = trimmed(rest);
    if (rest.empty()) return;
    for (int64_t splits = 0; splits != most_splits_; ++splits) {
      const size_t gap = find_gap(rest);
      if (gap == std::string_view::npos) break;
      take(rest.substr(0, gap));
      rest = delimiter_.empty() ? trimmed(rest.substr(gap)) : rest.substr(gap + delimiter_.size());
    }
    take(rest);
  }

 private:
  [[nodiscard]] size_t find_gap(std::string_view string) const {
    if (!delimiter_.empty()) return string.find(delimiter_);
    const auto* const gap = std::ranges::find_if(string, [](char byte) { return is_whitespace(byte); });
    return gap == string.end() ? std::string_view::npos : gap - string.begin();
  }

  std::string_view delimiter_;
  int64_t most_splits_;  ///< negative for no limit
};

void cut_at_delimiters(const Call& call) { cut_into_pieces(call, Splitter(call)); }

}  // namespace

INGOT_TEXT_FUNCTION(cut_at_delimiters)

}  // namespace ingot::text
