// Operators that read or make strings. Cast does too.
#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "compiler/frontends/onnx/graph/general_node.hpp"
#include "compiler/frontends/onnx/operators/operands.hpp"
#include "compiler/frontends/onnx/values/strings.hpp"
#include "compiler/ops/core/letter_case.hpp"
#include "compiler/ops/core/lookup.hpp"
#include "compiler/ops/core/ngrams.hpp"
#include "compiler/ops/core/selection.hpp"
#include "compiler/ops/core/strings.hpp"

namespace ingot {
namespace {

using Words = std::vector<std::string>;

Value string_input(const GeneralNode& node, size_t position) {
  const Datum x = node.tensor_datum(position);
  if (!x.holds_strings())
    refuse("input {} is {}, but must hold strings", position, name_of(x.element_type()));
  return x.tensor();
}

Datum as_strings(Value numbers) { return Datum::of(numbers, DType::string); }

Ints numbers_of(const GeneralNode& node, Words words) {
  const Tensor numbers = node.strings().numbered(vector_of(DType::string, std::move(words)));
  const std::span elements = numbers.elements<int64_t>();
  return {elements.begin(), elements.end()};
}

Data string_concat(GeneralNode& node) {
  const Value heads = string_input(node, 0);
  return {as_strings(concat_strings(heads, string_input(node, 1)))};
}

Data string_split(GeneralNode& node) {
  const auto [pieces, counts] =
      split_strings(string_input(node, 0), node.attr("delimiter", ""), node.attr("maxsplit", -1));
  return {as_strings(pieces), Datum::of(counts)};
}

Data regex_full_match(GeneralNode& node) {
  return {Datum::of(full_matches(string_input(node, 0), node.attr<std::string>("pattern")))};
}

Data string_normalizer(GeneralNode& node) {
  const Value x = string_input(node, 0);
  if (x.rank() != 1 && x.rank() != 2) refuse("the input has rank {}, but must be [C] or [1, C]", x.rank());
  if (x.rank() == 2)
    node.graph().require(eq(x.dim(0), 1), "the input has {} rows, but must have 1", {x.dim(0)});
  const std::string locale = node.attr("locale", "en_US");
  const size_t action = choice_index(node, "case_change_action", {"NONE", "LOWER", "UPPER"});
  const bool is_case_sensitive = node.attr("is_case_sensitive", 0) != 0;
  Words stop_words = node.attr("stopwords", Words());

  Value words = flattened(x);
  if (!stop_words.empty()) {
    Value keys = words;
    if (!is_case_sensitive) {
      const CharacterMap to_lower = case_map(LetterCase::lower, locale);
      keys = map_characters(words, to_lower);
      for (std::string& word : stop_words) word = mapped(word, to_lower);
    }
    const Value is_kept = eq(positions_among(keys, numbers_of(node, stop_words)), std::ssize(stop_words));
    words = gather(words, true_positions(is_kept), 0);
  }
  if (action != 0) {
    words = map_characters(words, case_map(action == 1 ? LetterCase::lower : LetterCase::upper, locale));
  }
  // Where no word is left, one empty string is.
  const Value y = compute(node.graph(), {max(words.dim(0), 1)},
                          [&](const Exprs& i) { return element_or_zero(words, i); });
  return {as_strings(x.rank() == 2 ? unsqueeze(y, {0}) : y)};
}

Pieces tokenize(const GeneralNode& node, Value x) {
  Tokenization how{.patterns = node.attr("separators", Words()),
                   .least_characters = count_attr(node, "mincharnum")};
  const std::string expression = node.attr("tokenexp", "");
  how.separates = !how.patterns.empty();
  if (!how.separates && expression.empty()) refuse("it has neither separators nor a tokenexp");
  if (!how.separates) how.patterns = {expression};
  if (how.patterns != Words{how.separates ? "" : "."}) return tokens_of(x, how);
  if (how.least_characters > 1)
    refuse("mincharnum is {}, but each token is a character", how.least_characters);
  return characters_of(x);
}

Data tokenizer(GeneralNode& node) {
  const Value x = string_input(node, 0);
  if (x.rank() != 1 && x.rank() != 2) refuse("the input has rank {}, but must have 1 or 2", x.rank());
  const Pieces tokens = tokenize(node, x);
  const int64_t marks = node.attr<int64_t>("mark") != 0 ? 1 : 0;  // at each end
  const Ints added = numbers_of(node, {"\x02", "\x03", node.attr<std::string>("pad_value")});
  const Expr most = tokens.strings.dim(-1);
  const Shape shape = with_entry(tokens.strings.shape(), x.rank(), most + 2 * marks * min(most, 1));
  return {as_strings(compute(node.graph(), shape, [&](const Exprs& i) {
    const Expr place = i.back() - marks;
    const Expr count = cast(DType::index, tokens.counts(Exprs(i.begin(), i.end() - 1)));
    const Expr token = element_or_zero(tokens.strings, with_entry(i, x.rank(), place));
    const Expr padded = select(place < count, token, added[2]);
    return marks == 0 ? padded : select(place < 0, added[0], select(eq(place, count), added[1], padded));
  }))};
}

/// Those n-grams of `pool` whose lengths count. The pool has all 1-grams, then all 2-grams, and so on.
std::vector<NGram> vocabulary_in(const GeneralNode& node, std::span<const int64_t> pool, const Ints& columns,
                                 const std::vector<float>& weights) {
  const int64_t shortest = count_attr(node, "min_gram_length");
  const int64_t longest = count_attr(node, "max_gram_length");
  if (shortest > longest) refuse("min_gram_length is {}, but max_gram_length is {}", shortest, longest);
  Ints starts = node.attr<Ints>("ngram_counts");
  starts.push_back(std::ssize(pool));
  if (starts.front() < 0 || !std::ranges::is_sorted(starts)) {
    refuse("ngram_counts must rise from 0 to at most {}, the size of the pool", pool.size());
  }
  std::vector<NGram> vocabulary;
  size_t index = 0;
  for (int64_t length = 1; length < std::ssize(starts); ++length) {
    if (const int64_t tokens = starts[length] - starts[length - 1]; tokens % length != 0) {
      refuse("the pool has {} for its {}-grams", counted(tokens, "token"), length);
    }
    for (int64_t start = starts[length - 1]; start < starts[length]; start += length, ++index) {
      if (length < shortest || length > longest) continue;
      if (index >= columns.size())
        refuse("the pool has more n-grams than the {} of ngram_indexes", columns.size());
      vocabulary.push_back(
          {pool.subspan(start, length), columns[index], weights.empty() ? 1 : weights[index]});
    }
  }
  return vocabulary;
}

Data tf_idf_vectorizer(GeneralNode& node) {
  const Datum x = node.tensor_datum(0);
  const Value tokens =
      x.holds_strings() ? x.tensor() : cast(DType::int64, integers(x.numbers(), "the input"));
  if (tokens.rank() > 2) refuse("the input has rank {}, but must be [C] or [N, C]", tokens.rank());
  const Ints words = numbers_of(node, node.attr("pool_strings", Words()));
  const Ints numbers = node.attr("pool_int64s", Ints());
  if (words.empty() == numbers.empty()) refuse("it must have either pool_strings or pool_int64s");
  if (x.holds_strings() == words.empty()) {
    refuse("the input is {}, but the pool holds {}", name_of(x.element_type()),
           words.empty() ? "integers" : "strings");
  }

  const auto columns = node.attr<Ints>("ngram_indexes");
  if (columns.empty() || std::ranges::min(columns) < 0 || std::ranges::max(columns) > INT32_MAX) {
    refuse("ngram_indexes must list columns from 0 to {}", INT32_MAX);
  }
  std::vector<float> weights = node.attr("weights", std::vector<float>());
  if (!weights.empty() && weights.size() != columns.size()) {
    refuse("it has {}, but {} ngram_indexes", counted(weights.size(), "weight"), columns.size());
  }
  enum class Mode : uint8_t { tf, idf, tf_idf };
  if (!node.has_attr("mode")) refuse("it has no mode");
  const auto mode = choice_attr<Mode>(node, "mode", {"TF", "IDF", "TFIDF"});
  if (mode == Mode::tf) weights.clear();
  const NGramCounting how{vocabulary_in(node, words.empty() ? numbers : words, columns, weights),
                          std::ranges::max(columns) + 1, node.attr<int64_t>("max_skip_count"),
                          mode == Mode::idf};
  if (how.most_skips < 0) refuse("max_skip_count is {}, but cannot be negative", how.most_skips);

  if (tokens.rank() == 2) return {Datum::of(count_ngrams(tokens, how))};
  return {Datum::of(flattened(count_ngrams(unsqueeze(flattened(tokens), {0}), how)))};
}

constexpr auto operators = std::to_array<Operator>({
    {"RegexFullMatch", regex_full_match},
    {"StringConcat", string_concat},
    {"StringNormalizer", string_normalizer},
    {"StringSplit", string_split},
    {"TfIdfVectorizer", tf_idf_vectorizer},
    {"com.microsoft.Tokenizer", tokenizer},
});

}  // namespace

OperatorFamily text_operators() { return {"Text", operators}; }

}  // namespace ingot
