// Counting the n-grams of a vocabulary in rows of tokens.
#pragma once

#include <span>
#include <vector>

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

struct NGram {
  std::span<const int64_t> tokens;
  int64_t column = 0;
  float weight = 1;
};

struct NGramCounting {
  std::vector<NGram> vocabulary;  ///< in which no two have the same tokens
  int64_t columns = 0;
  int64_t most_skips = 0;  ///< an n-gram also counts with up to this many tokens between each two of its own
  bool counts_once = false;
};

/// From int64 tokens [rows, length] to float32 [rows, columns]: each n-gram's weight times how often it
/// occurs. The work for a token does not depend on the size of the vocabulary.
Value count_ngrams(Value tokens, const NGramCounting& how);

}  // namespace ingot
