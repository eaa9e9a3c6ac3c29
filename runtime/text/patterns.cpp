// The functions that use regular expressions. Each attribute named "pattern" is compiled as the model loads.
#include <unicode/utf8.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "runtime/text/pieces.hpp"
#include "runtime/text/re2/wrapper.hpp"

namespace ingot::text {
namespace {

/// Any number of threads may use one at once.
class Pattern {
 public:
  explicit Pattern(std::string_view text) : compiled_(re2_.compile(text), re2_.release) {
    if (!compiled_) throw std::invalid_argument("RE2 cannot compile its pattern");
    if (text.find_first_of(R"(\^$.|?*+()[]{})") == std::string_view::npos) literal_ = text;
  }

  [[nodiscard]] bool matches(std::string_view string) const { return re2_.matches(compiled_.get(), string); }
  /// The longest of the first matches from `start` on.
  [[nodiscard]] std::optional<Match> find(std::string_view string, size_t start) const {
    if (!literal_.empty()) {
      const size_t found = string.find(literal_, start);
      if (found == std::string_view::npos) return std::nullopt;
      return Match{found, found + literal_.size()};
    }
    Match match;
    if (start > string.size() || !re2_.find(compiled_.get(), string, start, match)) return std::nullopt;
    return match;
  }

 private:
  const Re2& re2_ = load_re2();
  std::unique_ptr<void, void (*)(void*)> compiled_;
  std::string literal_;  ///< the pattern if it is plain text, as most separators are
};

using Patterns = std::vector<Pattern>;

const Patterns& patterns_of(const Call& call) { return *static_cast<const Patterns*>(call.state()); }

void compile_patterns(const Call& call) {
  auto patterns = std::make_unique<Patterns>();
  for (const IngotAttribute& attribute : call.attributes()) {
    if (std::string_view(attribute.name) == "pattern") {
      patterns->emplace_back(std::string_view(attribute.text, attribute.count));
    }
  }
  call.state() = patterns.release();
}

void release_patterns(const Call& call) { delete &patterns_of(call); }

void full_match(const Call& call) {
  call.require_utf8();
  const Pattern& pattern = patterns_of(call).front();
  std::ranges::transform(call.input(0), call.output<bool>(0).begin(),
                         [&](int64_t string) { return pattern.matches(call.string_of(string)); });
}

/// Where the character after the one at `start` begins, or past the end.
size_t after_character(std::string_view string, size_t start) {
  if (start == string.size()) return start + 1;
  U8_FWD_1_UNSAFE(string, start);
  return start;
}

/// The tokens are the matches of one pattern, or else what is left between those of each in turn.
class Tokenizer {
 public:
  explicit Tokenizer(const Call& call)
      : patterns_(patterns_of(call)),
        separates_(call.integer("separates") != 0),
        least_characters_(call.integer("least_characters")) {}

  void operator()(std::string_view string, const auto& take) const {
    if (separates_) {
      separate(string, patterns_, take);
    } else {
      match(string, patterns_.front(), take);
    }
  }

 private:
  [[nodiscard]] bool is_long_enough(std::string_view token) const {
    return std::ranges::count_if(token, [](char byte) { return !U8_IS_TRAIL(byte); }) >= least_characters_;
  }

  void match(std::string_view string, const Pattern& pattern, const auto& take) const {
    size_t start = 0;
    while (const std::optional<Match> found = pattern.find(string, start)) {
      const std::string_view token = string.substr(found->start, found->end - found->start);
      const bool counts = is_long_enough(token);
      if (counts) take(token);
      start = counts ? found->end : after_character(string, found->start);
    }
  }

  /// As in ONNX Runtime, a separator that matches nothing takes the next character with it.
  void separate(std::string_view string, std::span<const Pattern> separators, const auto& take) const {
    if (!is_long_enough(string)) return;
    if (separators.empty()) {
      take(string);
      return;
    }
    for (size_t start = 0; start < string.size();) {
      const Match gap = separators.front().find(string, start).value_or(Match{string.size(), string.size()});
      separate(string.substr(start, gap.start - start), separators.subspan(1), take);
      start = gap.end > gap.start ? gap.end : after_character(string, gap.start);
    }
  }

  const Patterns& patterns_;
  bool separates_;
  int64_t least_characters_;  ///< at least 1
};

void cut_into_tokens(const Call& call) {
  call.require_utf8();
  cut_into_pieces(call, Tokenizer(call));
}

}  // namespace

INGOT_TEXT_FUNCTION(compile_patterns)
INGOT_TEXT_FUNCTION(release_patterns)
INGOT_TEXT_FUNCTION(full_match)
INGOT_TEXT_FUNCTION(cut_into_tokens)

}  // namespace ingot::text
