// A *walker* is one row on its way down one tree. Each of its steps waits for two loads and may go either
// way, so several take their steps in turn, with no jump that depends on the data. A leaf leads to itself,
// and so a walker waits there for the others.
#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <optional>

#include "compiler/schedule/cpu/forest/forest.hpp"
#include "compiler/schedule/threads.hpp"

namespace ingot {
namespace {

constexpr int64_t walkers = 8;

Expr index(Expr number) { return cast(DType::index, number); }

DType unsigned_key(DType real) { return real == DType::float32 ? DType::uint32 : DType::uint64; }

/// The roots come first, and then the two children of each branch side by side. A node has two words:
///
///                 threshold                                    link
///     branch      its own, made unsigned                       its first child, and 1 + its column
///     leaf        its number; with one target, its weight      itself, and 0
///
/// Each row's keys start with a 0, which is greater than no threshold.
class PackedNodes {
 public:
  explicit PackedNodes(const ForestOperands& forest)
      : roots((forest.trees + walkers - 1) / walkers * walkers),
        column_bits(std::max<int>(8, std::bit_width(static_cast<uint64_t>(forest.columns)))),
        holds_weights(forest.targets == 1),
        forest_(forest) {
    const int64_t count = first_child(-1);
    words =
        Tensor(count << column_bits <= UINT32_MAX ? unsigned_key(forest.real) : DType::uint64, {count, 2});
    for (int64_t tree = 0; tree < roots; ++tree) {
      const int64_t same = std::min(tree, forest.trees - 1);  // spare walkers repeat the last tree
      set(tree, forest.constant(ForestInput::roots).integer_at(same));
    }
    for (int64_t branch = 0; branch < forest_.branches; ++branch) {
      set(first_child(branch), forest_.field(branch, BranchField::low_child));
      set(first_child(branch) + 1, forest_.field(branch, BranchField::high_child));
    }
  }

  int64_t roots;
  int column_bits;
  bool holds_weights;
  Tensor words;

 private:
  [[nodiscard]] int64_t first_child(int64_t branch) const {
    return roots + 2 * (forest_.branches - 1 - branch);
  }

  void set(int64_t place, int64_t node) {
    if (node >= 0) {
      const int64_t sign = forest_.real == DType::float32 ? INT32_MIN : INT64_MIN;
      words.set_integer(2 * place, forest_.field(node, BranchField::threshold) ^ sign);
      words.set_integer(2 * place + 1,
                        first_child(node) << column_bits | (1 + forest_.field(node, BranchField::column)));
      return;
    }
    const Tensor& weights = forest_.constant(ForestInput::weights);
    words.set_integer(2 * place, !holds_weights                   ? ~node
                                 : forest_.real == DType::float32 ? weights.elements<int32_t>()[~node]
                                                                  : weights.elements<int64_t>()[~node]);
    words.set_integer(2 * place + 1, place << column_bits);
  }

  const ForestOperands& forest_;
};

class Walk {
 public:
  Walk(const ForestOperands& forest, int64_t most_rows)
      : forest_(forest),
        code_(forest.lowering.code),
        lanes_(real_lanes(forest)),
        nodes_(forest),
        words_(packed_table(forest, "walked nodes", nodes_.words)),
        keys_(code_.buffer("keys", unsigned_key(forest.real),
                           min(forest.rows, most_rows) * (1 + forest.columns), Scope::scratch)) {}

  void emit(Slice rows) {
    code_.loop("row", rows.count, [&](Expr row) { stage_keys(row, rows.first + row); });
    code_.vector_loop("total", rows.count * forest_.targets, lanes_,
                      [&](Expr i) { code_.store(forest_.total(rows.first, i), forest_.no_vote()); });

    // Whole groups of rows go through one tree after the other, which stays in the cache meanwhile.
    const Expr groups = code_.let("groups", forest_.rows->bounds.high < walkers ? 0 : rows.count / walkers);
    code_.loop("tree", select(groups > 0, forest_.trees, 0), [&](Expr tree) {
      code_.loop("group", groups, [&](Expr group) {
        const Exprs leaves = descend([&](int64_t i) { return Walker{group * walkers + i, tree}; });
        for (int64_t i = 0; i < walkers; ++i) add_votes(rows.first + group * walkers + i, leaves[i]);
      });
    });
    // Each of the others takes a group of trees at a time.
    code_.loops("rest", {nodes_.roots / walkers, rows.count - groups * walkers}, [&](const Exprs& at) {
      const Expr row = groups * walkers + at[1];
      const Exprs leaves = descend([&](int64_t i) { return Walker{row, at[0] * walkers + i}; });
      for (int64_t i = 0; i < walkers; ++i)
        code_.branch(at[0] * walkers + i < forest_.trees, [&] { add_votes(rows.first + row, leaves[i]); });
    });
  }

 private:
  struct Walker {
    Expr row;  ///< within the task
    Expr tree;
  };

  [[nodiscard]] Expr key(Expr row, Expr position) const {
    return keys_[row * (1 + forest_.columns) + position];
  }
  [[nodiscard]] Expr threshold(Expr node) const { return cast(keys_.dtype, words_[2 * node]); }
  [[nodiscard]] Expr link(Expr node) const { return words_[2 * node + 1]; }

  void stage_keys(Expr place, Expr row) {
    code_.store(key(place, 0), 0);
    code_.vector_loop("column", forest_.columns, lanes_, [&](Expr number) {
      const Expr column = forest_.buffer(ForestInput::columns)[number];
      const Expr signed_key = key_of(forest_.feature(row, feature_of(column)), column);
      code_.store(key(place, 1 + number),
                  bitcast(keys_.dtype, signed_key ^ identity_of(Op::max, signed_key.dtype())));
    });
  }

  /// Gives the first word of the leaf that each walker reaches.
  Exprs descend(const std::function<Walker(int64_t)>& walker) {
    const int64_t column_mask = (int64_t{1} << nodes_.column_bits) - 1;
    Exprs nodes;
    for (int64_t i = 0; i < walkers; ++i) nodes.push_back(code_.let("node", walker(i).tree));
    const Expr is_under_way = code_.let("under_way", true);
    code_.repeat(is_under_way, [&] {
      for (int64_t i = 0; i < steps_per_test * walkers; ++i) {
        const Expr node = nodes[i % walkers];
        const Expr word = code_.let("link", link(node));
        const Expr is_high = threshold(node) < key(walker(i % walkers).row, index(word & column_mask));
        code_.assign(node, index(word >> nodes_.column_bits) + index(is_high));
      }
      Expr links = link(nodes[0]);
      for (int64_t i = 1; i < walkers; ++i) links = links | link(nodes[i]);
      code_.assign(is_under_way, ne(links & column_mask, 0));
    });
    for (Expr& node : nodes) node = threshold(node);
    return nodes;
  }

  void add_votes(Expr row, Expr leaf_word) {
    const auto add = [&](Expr target, Expr weight) {
      code_.store(forest_.total(row, target), forest_.combined(forest_.total(row, target), weight));
    };
    if (nodes_.holds_weights) return add(0, bitcast(forest_.real, leaf_word));
    const Expr leaf = code_.let("leaf", index(leaf_word));
    const Expr first = code_.let("first", forest_.first_target(leaf));
    // A masked store would hold up the load of the next vote.
    code_.vector_loop("vote", forest_.width, forest_.width < 8 ? 1 : lanes_, [&](Expr vote) {
      add(first + vote, forest_.buffer(ForestInput::weights)[leaf * forest_.width + vote]);
    });
  }

  static constexpr int64_t steps_per_test = 2;

  const ForestOperands& forest_;
  Code& code_;
  int lanes_;
  PackedNodes nodes_;
  Buffer words_;
  Buffer keys_;
};

/// The keys of a block should stay in the first-level cache. But if the trees do not fit in the second, it is
/// worth more that many rows use each while it is there.
int64_t rows_per_block(const ForestOperands& forest) {
  constexpr int64_t most_rows = 4096;
  const int64_t l2_bytes = forest.lowering.target.l2_bytes;
  const bool is_large = std::ssize(forest.constant(ForestInput::branches).bytes()) > l2_bytes;
  const int64_t row_bytes = (1 + forest.columns) * size_of(forest.real);
  const int64_t usual = std::clamp((is_large ? l2_bytes / 4 : 16 << 10) / row_bytes, walkers, most_rows);
  return walkers *
         forest.lowering.choices.count("groups", usual / walkers, most_rows / walkers, {2, 8, 32, 128});
}

}  // namespace

void emit_walk(const ForestOperands& forest, int64_t row_cycles) {
  Code& code = forest.lowering.code;
  const int64_t most_rows = rows_per_block(forest);
  const Expr groups = ceil_div(forest.rows, walkers);
  const Expr blocks = ceil_div(forest.rows, most_rows);
  const Expr units = ceil_div(groups, max(blocks, 1));
  Walk walk(forest, most_rows);
  Tasks({blocks, units, units * walkers * row_cycles}).emit(code, [&](Expr block, std::optional<Slice> part) {
    const Slice taken = part.value_or(Slice{0, units});
    const Expr first = code.let("first", (block * units + taken.first) * walkers);
    walk.emit({first, code.let("rows", clamp(forest.rows - first, 0, taken.count * walkers))});
  });
}

}  // namespace ingot
