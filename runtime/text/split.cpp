// Splits strings at a delimiter, or without one at each run of whitespace.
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
      rest.remove_prefix(delimiter_.empty() ? rest.find_first_not_of(whitespace, gap)
                                            : gap + delimiter_.size());
    }
    take(rest);
  }

 private:
  [[nodiscard]] size_t find_gap(std::string_view string) const {
    return delimiter_.empty() ? string.find_first_of(whitespace) : string.find(delimiter_);
  }

  std::string_view delimiter_;
  int64_t most_splits_;  ///< negative for no limit
};

void count_splits(const Call& call) { count_pieces(call, Splitter(call)); }
void list_splits(const Call& call) { list_pieces(call, Splitter(call)); }

}  // namespace

INGOT_TEXT_FUNCTION(count_splits)
INGOT_TEXT_FUNCTION(list_splits)

}  // namespace ingot::text
