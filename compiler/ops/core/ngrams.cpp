// The vocabulary is a trie with a hash table for each level. One lookup takes the n-grams at all positions of
// the input a level down:
//
//   tokens   a  b  c  a
//   level 0  a  b  c  a
//   level 1  ab -  ca -     from the node above, and the token 1 further on
//   level 2  -  -  -  -     from the node above, and the token 2 further on
#include "compiler/ops/core/ngrams.hpp"

#include <algorithm>
#include <unordered_map>

#include "compiler/ops/core/basics.hpp"
#include "compiler/ops/core/lookup.hpp"

namespace ingot {
namespace {

/// Numbers distinct keys from 0 up, as `positions_among` finds them.
class Numbering {
 public:
  int64_t add(int64_t key) {
    const auto [entry, is_new] = numbers_.try_emplace(key, std::ssize(keys_));
    if (is_new) keys_.push_back(key);
    return entry->second;
  }
  [[nodiscard]] const Ints& keys() const { return keys_; }
  /// Also the number that stands for any other key.
  [[nodiscard]] int64_t size() const { return std::ssize(keys_); }

 private:
  std::unordered_map<int64_t, int64_t> numbers_;
  Ints keys_;
};

struct Trie {
  struct Level {
    Numbering nodes;  ///< by token at level 0, which has every token, and by `edge` below
    std::unordered_map<int64_t, const NGram*> endings;  ///< by node
  };

  explicit Trie(const std::vector<NGram>& vocabulary) : levels(1) {
    for (const NGram& ngram : vocabulary) {
      for (const int64_t token : ngram.tokens) levels[0].nodes.add(token);
      levels.resize(std::max(levels.size(), ngram.tokens.size()));
    }
    for (const NGram& ngram : vocabulary) {
      int64_t node = levels[0].nodes.add(ngram.tokens[0]);
      for (size_t depth = 1; depth < ngram.tokens.size(); ++depth) {
        node = levels[depth].nodes.add(edge(node, levels[0].nodes.add(ngram.tokens[depth])));
      }
      const auto [ending, is_new] = levels[ngram.tokens.size() - 1].endings.try_emplace(node, &ngram);
      if (!is_new) {
        refuse("the n-grams for columns {} and {} are the same", ending->second->column, ngram.column);
      }
    }
  }

  template <class Integer>
  [[nodiscard]] Integer edge(Integer parent, Integer token) const {
    return (parent * (levels[0].nodes.size() + 1)) + token;
  }

  std::vector<Level> levels;
};

/// What the input holds of one level's n-grams.
struct Hits {
  Value nodes;    ///< [rows, skips, length]: of the n-gram that starts at each position
  Value columns;  ///< for each node, or -1 if no n-gram ends there
  Value weights;
};

Hits hits_of(const Trie::Level& level, Value nodes) {
  const Tensor columns(DType::int64, {level.nodes.size() + 1});
  const Tensor weights(DType::float32, columns.shape());
  std::ranges::fill(columns.elements<int64_t>(), -1);
  std::ranges::fill(weights.elements<float>(), 0.0F);
  for (const auto& [node, ngram] : level.endings) {
    columns.elements<int64_t>()[node] = ngram->column;
    weights.elements<float>()[node] = ngram->weight;
  }
  return {nodes, nodes.builder().constant(columns), nodes.builder().constant(weights)};
}

std::vector<Hits> walk(const Trie& trie, Value tokens, int64_t most_skips) {
  const Expr length = tokens.dim(1);
  const Expr skips = min(max(length - 2, 0), std::min(most_skips, largest_size)) + 1;
  const Value known = positions_among(unsqueeze(tokens, {1}), trie.levels[0].nodes.keys());
  std::vector<Hits> hits;
  Value nodes = known;
  for (int64_t depth = 0; const Trie::Level& level : trie.levels) {
    if (depth > 0) {
      const Value edges = compute(tokens.builder(), {tokens.dim(0), skips, length}, [&](const Exprs& i) {
        const Expr parent = nodes(i[0], depth == 1 ? 0 : i[1], i[2]);
        const Expr position = i[2] + depth * (i[1] + 1);
        const Expr token = known(i[0], 0, min(position, length - 1));
        return select(position < length, trie.edge(cast(DType::int64, parent), cast(DType::int64, token)),
                      -1);
      });
      nodes = positions_among(edges, level.nodes.keys());
    }
    if (!level.endings.empty()) hits.push_back(hits_of(level, nodes));
    ++depth;
  }
  return hits;
}

}  // namespace

Value count_ngrams(Value tokens, const NGramCounting& how) {
  const Shape shape{tokens.dim(0), how.columns};
  const std::vector<Hits> levels = walk(Trie(how.vocabulary), tokens, how.most_skips);
  return routine(tokens.builder(), {{DType::float32, shape}}, [&](Code& code, const Results& out) {
    const Expr row = code.tasks(shape[0]);
    // In float32, a weight that is added many times would drift.
    const Buffer sums = code.buffer("sums", DType::float64, how.columns, Scope::scratch);
    code.loop("column", how.columns, [&](Expr column) { code.store(sums[column], cast(DType::float64, 0)); });
    for (const Hits& hits : levels) {
      code.loops("i", {hits.nodes.dim(1), hits.nodes.dim(2)}, [&](const Exprs& i) {
        const Expr node = code.let("node", cast(DType::index, hits.nodes(row, i[0], i[1])));
        const Expr column = code.let("column", cast(DType::index, hits.columns(node)));
        code.branch(column >= 0, [&] {
          const Expr weight = cast(DType::float64, hits.weights(node));
          code.store(sums[column], how.counts_once ? weight : sums[column] + weight);
        });
      });
    }
    code.loop("column", how.columns,
              [&](Expr column) { code.store(out[0](row, column), cast(DType::float32, sums[column])); });
  })[0];
}

}  // namespace ingot
