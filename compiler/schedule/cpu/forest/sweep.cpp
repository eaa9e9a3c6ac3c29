// A sweep needs no gather, and works on a tree of any shape. Each row holds the number of a leaf, at first
// the leftmost. The branches come from left to right, and branch i moves a row on to leaf i + 1 if the row
// has come as far as that branch's first leaf, and its test holds:
//
//            b1            branch   first leaf   moves to
//          /    \            b0         0           1
//        b0      b2          b1         0           2
//       /  \    /  \         b2         2           3
//      0    1  2    3
#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "compiler/ir/loop/shuffles.hpp"
#include "compiler/schedule/cpu/forest/forest.hpp"
#include "compiler/schedule/cpu/forest/swept_trees.hpp"
#include "compiler/schedule/cpu/routines/routines.hpp"
#include "compiler/target/integer_products.hpp"

namespace ingot {
namespace {

using Page = SweptTrees::Page;
using Group = SweptTrees::Group;
using Step = SweptTrees::Step;

constexpr int chains = 8;    // of dependent steps, that keep a core busy
constexpr int searches = 4;  // vectors of keys that are binned side by side

Expr index(Expr number) { return cast(DType::index, number); }

/// Written so that the code generator sees a table of `size` entries, which it may keep in registers.
Expr table_entry(const Buffer& buffer, Expr first, int64_t size, Expr numbers) {
  return buffer[size == 1 ? first : first + index(numbers & (size - 1))];
}

class Sweep {
 public:
  explicit Sweep(const ForestOperands& forest)
      : forest_(forest),
        code_(forest.lowering.code),
        lanes_(real_lanes(forest)),
        bytes_(integer_register_bytes(forest.lowering.target)),
        group_size_(chains * bytes_ / swept_rows),
        trees_(forest, group_size_),
        pages_(trees_.thresholds.shape()[0]),
        values_(code_.buffer("values", forest.real, lanes_ * swept_rows, Scope::scratch)),
        bins_(code_.buffer("bins", DType::int8, (pages_ + trees_.most_sets) * swept_rows, Scope::scratch)),
        leaves_(code_.buffer("leaves", DType::uint8, SweptTrees::chunk_size * swept_rows, Scope::scratch)),
        totals_(code_.buffer("totals", forest.real, forest.targets * swept_rows, Scope::scratch)) {}

  void emit(Expr first_row) {
    find_bins(first_row);
    code_.vector_loop("total", totals_.extent, lanes_,
                      [&](Expr i) { code_.store(totals_[i], forest_.no_vote()); });

    code_.loop("chunk", ceil_div(trees_.size(), SweptTrees::chunk_size), [&](Expr chunk) {
      const Expr first = chunk * SweptTrees::chunk_size;
      const Expr count = min(trees_.size() - first, SweptTrees::chunk_size);
      find_leaves(chunk * (SweptTrees::chunk_size / group_size_), ceil_div(count, group_size_));
      add_votes(first, count);
    });

    const Expr rows = min(forest_.rows - first_row, swept_rows);
    code_.loop("target", forest_.targets, [&](Expr target) {
      code_.vector_loop("row", rows, forest_.targets == 1 ? lanes_ : 1, [&](Expr row) {
        code_.store(forest_.total(first_row + row, target), totals_[target * swept_rows + row]);
      });
    });
  }

 private:
  Buffer packed(std::string_view name, const Tensor& table) {
    return packed_table(forest_, fmt::format("swept {} by {}", name, group_size_), table);
  }

  void find_bins(Expr first_row) {
    const Buffer headers = packed("pages", trees_.pages);
    const Buffer thresholds = packed("thresholds", trees_.thresholds);
    const int64_t features = forest_.constant(ForestInput::columns).elements<int32_t>().back() / 2 + 1;
    const Expr staged = code_.let("staged", -lanes_);
    code_.loop("page", pages_, [&](Expr page) {
      const Expr column = code_.let("column", headers[page * Page::fields + Page::column]);
      const Expr levels = code_.let("levels", headers[page * Page::fields + Page::levels]);
      code_.branch(feature_of(column) >= staged + lanes_, [&] {
        code_.assign(staged, min(feature_of(column), std::max<int64_t>(features - lanes_, 0)));
        stage_values(first_row, staged, features < lanes_ ? ramp(0, 1, lanes_) < features : true);
      });
      code_.loop("rows", swept_rows / lanes_ / searches, [&](Expr part) {
        const auto rows = [&](Expr line, int i) {
          return ramp(line * swept_rows + (part * searches + i) * lanes_, 1, lanes_);
        };
        Exprs keys;
        for (int i = 0; i < searches; ++i)
          keys.push_back(code_.let("key", key_of(values_[rows(feature_of(column) - staged, i)], column)));
        const Exprs bins = search(thresholds, page, levels, keys);
        for (int i = 0; i < searches; ++i)
          code_.store(bins_[rows(page, i)], cast(DType::int8, bins[i] + INT8_MIN));
      });
    });
  }

  /// Transposes a vector of each row's features. The last row stands in for those past it.
  void stage_values(Expr first_row, Expr first_feature, Expr mask) {
    code_.loop("square", swept_rows / lanes_, [&](Expr square) {
      Exprs lines;
      for (int i = 0; i < lanes_; ++i) {
        const Expr row = min(first_row + square * lanes_ + i, forest_.rows - 1);
        lines.push_back(code_.let("row", masked_vector(forest_.feature(row, first_feature), lanes_, mask)));
      }
      lines = deinterleaved(lines, [&](Expr line) { return code_.let("line", line); });
      for (int i = 0; i < lanes_; ++i)
        code_.store(values_[ramp(i * swept_rows + square * lanes_, 1, lanes_)], lines[i]);
    });
  }

  Exprs search(const Buffer& thresholds, Expr page, Expr levels, const Exprs& keys) {
    Exprs bins(keys.size());
    for (Expr& bin : bins) bin = code_.let("bin", splat(cast(DType::int32, 0), lanes_));
    for (int64_t level = 0, size = 1; size < SweptTrees::page_size; ++level, size *= 2) {
      code_.branch(level < levels, [&] {
        for (size_t i = 0; i < keys.size(); ++i) {
          const Expr threshold = table_entry(thresholds, page * SweptTrees::page_size + size, size, bins[i]);
          code_.assign(bins[i], bins[i] + bins[i] + cast(DType::int32, keys[i] > threshold));
        }
      });
    }
    return bins;
  }

  [[nodiscard]] Expr in_each_byte(Expr word) const { return regroup(DType::int8, splat(word, bytes_ / 4)); }
  [[nodiscard]] Expr bins_at(Expr start, int64_t vector) const {
    return bins_[ramp(start + vector * bytes_, 1, bytes_)];
  }

  /// A set's bin is the least one unless an odd number of its comparisons hold.
  void test_sets(Expr start, Expr count) {
    const Buffer sets = packed("sets", trees_.sets);
    const Expr position = code_.let("position", start);
    code_.loop("set", count, [&](Expr set) {
      Exprs outcomes(swept_rows / bytes_);
      for (Expr& outcome : outcomes)
        outcome = code_.let("outcome", splat(cast(DType::int8, INT8_MIN), bytes_));
      const Expr comparisons = code_.let("comparisons", index(sets[position]));
      code_.loop("comparison", comparisons, [&](Expr number) {
        const Expr bins = code_.let("bins", index(sets[position + 1 + 2 * number + Step::bins]));
        const Expr threshold =
            code_.let("threshold", in_each_byte(sets[position + 1 + 2 * number + Step::threshold]));
        for (int64_t i = 0; const Expr outcome : outcomes)
          code_.assign(outcome, select(bins_at(bins, i++) > threshold, outcome ^ -1, outcome));
      });
      for (int64_t i = 0; const Expr outcome : outcomes)
        code_.store(bins_at((pages_ + set) * swept_rows, i++), outcome);
      code_.assign(position, position + 1 + 2 * comparisons);
    });
  }

  void find_leaves(Expr first_group, Expr count) {
    const Buffer groups = packed("groups", trees_.groups);
    const Buffer steps = packed("steps", trees_.steps);
    const int64_t vectors = swept_rows / bytes_;
    code_.loop("group", count, [&](Expr number) {
      const auto header = [&](int64_t field) {
        return index(groups[(first_group + number) * (Group::fields + group_size_) + field]);
      };
      if (trees_.most_sets > 0) test_sets(header(Group::first_set), header(Group::sets));
      const Expr first_step = code_.let("first", header(Group::first_step));
      const Expr next_leaf = code_.let("next", splat(cast(DType::int8, INT8_MIN), bytes_));
      Exprs leaves(chains);
      for (Expr& leaf : leaves) leaf = code_.let("leaf", next_leaf);

      code_.loop("step", header(Group::steps), [&](Expr step) {
        code_.assign(next_leaf, next_leaf + 1);
        for (int64_t tree = 0; tree < group_size_; ++tree) {
          const auto field = [&](int i) {
            return steps[first_step + (step * group_size_ + tree) * Step::fields + i];
          };
          const Expr bins = code_.let("bins", index(field(Step::bins)));
          const Expr threshold = code_.let("threshold", in_each_byte(field(Step::threshold)));
          const Expr first_leaf = code_.let("first", in_each_byte(field(Step::first_leaf)));
          for (int64_t i = 0; i < vectors; ++i) {
            const Expr leaf = leaves[tree * vectors + i];
            code_.assign(leaf, select(bins_at(bins, i) > threshold && leaf >= first_leaf, next_leaf, leaf));
          }
        }
      });
      for (int64_t i = 0; i < chains; ++i) {
        const Expr place = header(Group::fields + i / vectors) * swept_rows + i % vectors * bytes_;
        code_.store(leaves_[ramp(place, 1, bytes_)], bitcast(DType::uint8, leaves[i] ^ INT8_MIN));
      }
    });
  }

  void add_votes(Expr first_tree, Expr count) {
    const Buffer weights = packed("weights", trees_.weights);
    const Buffer targets = packed("targets", trees_.targets);
    const int64_t size = trees_.weights.shape().back();
    code_.loop("tree", count, [&](Expr place) {
      const Expr tree = code_.let_index("tree", first_tree + place, trees_.size());
      const Expr first_target = code_.let("target", index(targets[tree]));
      code_.loops("vote", {forest_.width, swept_rows / lanes_}, [&](const Exprs& i) {
        const Expr leaves = cast(DType::int32, leaves_[ramp(place * swept_rows + i[1] * lanes_, 1, lanes_)]);
        const Expr total = totals_[ramp((first_target + i[0]) * swept_rows + i[1] * lanes_, 1, lanes_)];
        const Expr weight = table_entry(weights, (tree * forest_.width + i[0]) * size, size, leaves);
        code_.store(total, forest_.combined(total, weight));
      });
    });
  }

  const ForestOperands& forest_;
  Code& code_;
  int lanes_;
  int bytes_;  ///< of a vector of bins or leaves
  int64_t group_size_;
  SweptTrees trees_;
  int64_t pages_;
  // Each has lines of one entry for each row of the block.
  Buffer values_;  ///< of some neighbouring features
  Buffer bins_;    ///< in each page
  Buffer leaves_;  ///< in each tree of a chunk
  Buffer totals_;  ///< of each target
};

}  // namespace

void emit_sweep(const ForestOperands& forest, int64_t block_cycles) {
  Sweep sweep(forest);
  parallel_jobs(forest.lowering.code, ceil_div(forest.rows, swept_rows), block_cycles,
                [&](Expr block) { sweep.emit(block * swept_rows); });
}

}  // namespace ingot
