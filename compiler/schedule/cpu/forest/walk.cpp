// A *walker* is one row on its way down one tree. Each of its steps waits for two loads and goes either way,
// so a single one would leave the core idle. A pass over a list of many takes one step for each, with no jump
// that depends on the data, and drops those that have reached a leaf. So no time goes to the deepest path.
#include <algorithm>
#include <cstdint>
#include <optional>

#include "compiler/schedule/cpu/forest/forest.hpp"
#include "compiler/schedule/threads.hpp"

namespace ingot {
namespace {

constexpr int64_t most_walkers = 1024;

Expr index(Expr number) { return cast(DType::index, number); }

class Walk {
 public:
  Walk(const ForestOperands& forest, int64_t most_rows)
      : forest_(forest),
        code_(forest.lowering.code),
        lanes_(
            static_cast<int>(forest.lowering.target.lanes * size_of(DType::float32) / size_of(forest.real))),
        keys_(code_.buffer("keys", key_type(forest.real), min(forest.rows, most_rows) * forest.columns,
                           Scope::scratch)),
        nodes_(code_.buffer("nodes", DType::int32, most_walkers, Scope::scratch)),
        list_(code_.buffer("walkers", DType::uint64, most_walkers, Scope::scratch)) {}

  void emit(Slice rows) {
    code_.loop("row", rows.count, [&](Expr row) {
      code_.vector_loop("column", forest_.columns, lanes_, [&](Expr number) {
        const Expr column = forest_.buffer(ForestInput::columns)[number];
        code_.store(keys_[row * forest_.columns + number],
                    key_of(forest_.feature(rows.first + row, feature_of(column)), column));
      });
    });
    code_.vector_loop("total", rows.count * forest_.targets, lanes_,
                      [&](Expr i) { code_.store(forest_.total(rows.first, i), forest_.no_vote()); });

    const Expr together = code_.let("together", most_walkers / rows.count);
    code_.loop("chunk", ceil_div(forest_.trees, together), [&](Expr chunk) {
      const Slice trees{chunk * together,
                        code_.let("trees", min(together, forest_.trees - chunk * together))};
      descend(start(rows.count, trees));
      code_.loop("row", rows.count,
                 [&](Expr row) { add_votes(rows.first + row, row * trees.count, trees.count); });
    });
  }

 private:
  /// An entry of the list holds where the walker's keys start in its upper half, and its number in the lower.
  /// Gives the list's length.
  Expr start(Expr rows, Slice trees) {
    const Expr length = code_.let("length", 0);
    code_.loop("row", rows, [&](Expr row) {
      code_.loop("tree", trees.count, [&](Expr tree) {
        const Expr entry = cast(DType::uint64, row * (forest_.columns << 32) + row * trees.count + tree);
        move(row * trees.count + tree, forest_.buffer(ForestInput::roots)[trees.first + tree], entry, length);
      });
    });
    return length;
  }

  /// Takes a walker to `node`, and lists it unless that is a leaf.
  void move(Expr walker, Expr node, Expr entry, Expr length) {
    node = code_.let("node", cast(DType::int32, node));
    code_.store(nodes_[walker], node);
    code_.store(list_[length], entry);
    code_.assign(length, length + index(node >= 0));
  }

  void descend(Expr length) {
    const Buffer branches = forest_.buffer(ForestInput::branches);
    code_.repeat(length > 0, [&] {
      const Expr kept = code_.let("kept", 0);
      code_.loop("walker", length, [&](Expr position) {
        const Expr entry = code_.let("entry", list_[position]);
        const Expr walker = index(cast(DType::uint32, entry));
        const Expr branch = index(nodes_[walker]) * BranchField::count;
        const Expr key = keys_[index(entry >> 32) + index(branches[branch + BranchField::column])];
        const Expr side = index(key > branches[branch + BranchField::threshold]);
        move(walker, branches[branch + BranchField::low_child + side], entry, kept);
      });
      code_.assign(length, kept);
    });
  }

  void add_votes(Expr row, Expr first_walker, Expr trees) {
    const Buffer weights = forest_.buffer(ForestInput::weights);
    const auto leaf_of = [&](Expr tree) {
      return code_.let("leaf", -1 - index(nodes_[first_walker + tree]));
    };
    if (forest_.width == forest_.targets) {
      return code_.vector_loop("target", forest_.targets, lanes_, [&](Expr target) {
        const Expr total = code_.let("total", forest_.total(row, target));
        code_.loop("tree", trees, [&](Expr tree) {
          code_.assign(total, forest_.combined(total, weights[leaf_of(tree) * forest_.width + target]));
        });
        code_.store(forest_.total(row, target), total);
      });
    }
    code_.loop("tree", trees, [&](Expr tree) {
      const Expr leaf = leaf_of(tree);
      const Expr first = code_.let("first", forest_.first_target(leaf));
      code_.vector_loop("vote", forest_.width, lanes_, [&](Expr vote) {
        const Expr total = forest_.total(row, first + vote);
        code_.store(total, forest_.combined(total, weights[leaf * forest_.width + vote]));
      });
    });
  }

  const ForestOperands& forest_;
  Code& code_;
  int lanes_;
  Buffer keys_;   ///< of each row of the task
  Buffer nodes_;  ///< where each walker is
  Buffer list_;
};

/// The keys of a block should stay in the first-level cache. But if the trees do not fit in the second, it is
/// worth more that many rows use each while it is there.
int64_t rows_per_block(const ForestOperands& forest) {
  const int64_t l2_bytes = forest.lowering.target.l2_bytes;
  const bool is_large = std::ssize(forest.constant(ForestInput::branches).bytes()) > l2_bytes;
  const int64_t row_bytes = std::max<int64_t>(forest.columns, 1) * size_of(forest.real);
  const int64_t usual =
      std::clamp<int64_t>((is_large ? l2_bytes / 4 : 16 << 10) / row_bytes, 8, most_walkers);
  const int64_t most = std::min(most_walkers, int64_t{INT32_MAX} / std::max<int64_t>(forest.columns, 1));
  return forest.lowering.choices.count("rows", std::min(usual, most), most, {16, 64, 256, 1024});
}

}  // namespace

void emit_walk(const ForestOperands& forest, int64_t row_cycles) {
  Code& code = forest.lowering.code;
  const int64_t most_rows = rows_per_block(forest);
  const Expr blocks = ceil_div(forest.rows, most_rows);
  const Expr size = ceil_div(forest.rows, max(blocks, 1));
  Walk walk(forest, most_rows);
  Tasks({blocks, size, size * row_cycles}).emit(code, [&](Expr block, std::optional<Slice> part) {
    const Slice taken = part.value_or(Slice{0, size});
    const Expr first = code.let("first", block * size + taken.first);
    const Expr count = code.let("rows", min(taken.count, forest.rows - first));
    code.branch(count > 0, [&] { walk.emit({first, count}); });
  });
}

}  // namespace ingot
