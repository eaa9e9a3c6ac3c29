#include "compiler/ir/loop/transforms.hpp"

#include <algorithm>
#include <bit>
#include <set>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ir/expr/shape.hpp"
#include "compiler/ir/loop/shuffles.hpp"

namespace ingot {
namespace {

constexpr int64_t fewest_operations = 12;
constexpr int most_ways = 4;
constexpr int most_stores = 8;  // more are enough to overlap, and their copies take long to compile

bool is_wide_value(Expr expr) { return expr->lanes > 1 && expr.dtype() != DType::index; }

/// Whether no path through `block` declares a name or stores to a buffer twice, or one that is in `seen`.
bool names_each_once(const Block& block, std::set<std::string>& seen) {
  return std::ranges::all_of(block, [&](const Stmt& stmt) {
    if (stmt.kind != Stmt::Kind::branch)
      return seen.insert(stmt.target->name).second && names_each_once(stmt.body, seen);
    std::set<std::string> otherwise = seen;
    const bool is_once = names_each_once(stmt.body, seen) && names_each_once(stmt.otherwise, otherwise);
    seen.merge(otherwise);
    return is_once;
  });
}

/// Whether the iterations can take turns, statement by statement.
bool has_independent_iterations(const Stmt& loop) {
  std::set<std::string> read;
  std::set<std::string> written;
  std::set<std::string> seen;
  bool is_plain = true;
  const auto note_reads = [&](Expr expr) {
    if (!expr.defined()) return;
    is_plain = is_plain && !expr->contains(Op::check);
    for_each(Op::load, expr, [&](Expr load) { read.insert(load->name); });
  };
  for_each_statement(loop.body, [&](const Stmt& stmt) {
    using enum Stmt::Kind;
    is_plain = is_plain && (stmt.kind == let || stmt.kind == store || stmt.kind == branch ||
                            stmt.kind == Stmt::Kind::loop);
    note_reads(stmt.value);
    if (stmt.kind != store) return;
    written.insert(stmt.target->name);
    for (const Expr operand : stmt.target->operands) note_reads(operand);
  });
  return is_plain && names_each_once(loop.body, seen) &&
         std::ranges::none_of(written, [&](const std::string& name) { return read.contains(name); });
}

/// The statements that each iteration runs, or that all run or skip together.
struct Chain {
  int64_t operations = 0;
  int lanes = 1;
  int stores = 0;

  void add(const Block& block) {
    for (const Stmt& stmt : block) {
      if (stmt.kind == Stmt::Kind::branch) add(stmt.body);
      if (stmt.kind == Stmt::Kind::store) ++stores;
      if (!stmt.value.defined() || !is_wide_value(stmt.value)) continue;
      operations += operation_count(stmt.value);
      lanes = std::max(lanes, stmt.value->lanes);
    }
  }
};

class Interleaver {
 public:
  /// The iterations are those from `first` on.
  Interleaver(Expr counter, Expr first, int ways) : names_{counter}, meanings_(ways) {
    for (int way = 0; way < ways; ++way) meanings_[way] = {first + way};
  }

  Block operator()(const Block& block) {
    Block result;
    for (const Stmt& stmt : block) add(stmt, result);
    return result;
  }

 private:
  [[nodiscard]] int ways() const { return static_cast<int>(meanings_.size()); }
  [[nodiscard]] Rewriter in_way(int way) const { return substituting(names_, meanings_[way]); }

  [[nodiscard]] bool is_common(Expr expr) const {
    const Expr first = in_way(0)(expr);
    for (int way = 1; way < ways(); ++way)
      if (in_way(way)(expr) != first) return false;
    return true;
  }

  /// `expr` has `lanes` lanes, or is a scalar that stands for as many.
  Expr widened(Expr expr, int lanes) {
    if (const auto known = wide_.find(expr); known != wide_.end() && expr->lanes > 1) return known->second;
    if (expr->lanes == 1 && is_common(expr)) return in_way(0)(expr);
    Exprs parts;
    const bool takes_indices =
        std::ranges::any_of(expr->operands, [](Expr operand) { return operand.dtype() == DType::index; });
    if (is_wide_value(expr) && is_arithmetic(expr->op) && !takes_indices) {
      for (const Expr operand : expr->operands) parts.push_back(widened(operand, lanes));
      return wide_[expr] = rebuild(expr, parts);
    }
    // A vector may fold to a scalar once its iteration is known.
    for (int way = 0; way < ways(); ++way) parts.push_back(splat(in_way(way)(expr), lanes));
    return wide_[expr] = side_by_side(parts);
  }

  Expr declare(Expr narrow, Expr value, Block& result) {
    const int lanes = narrow->lanes * ways();
    value = widened(value, narrow->lanes);
    const Expr wide = variable(narrow->name + "_all", narrow.dtype(), lanes);
    result.push_back({Stmt::Kind::let, wide, value->lanes == 1 ? splat(value, lanes) : value});
    return wide;
  }

  void add_let(const Stmt& stmt, Block& result) {
    Exprs meanings;
    if (is_wide_value(stmt.target)) {
      const Expr wide = wide_[stmt.target] = declare(stmt.target, stmt.value, result);
      for (int way = 0; way < ways(); ++way)
        meanings.push_back(lanes_of(wide, int64_t{way} * stmt.target->lanes, stmt.target->lanes));
    } else {
      for (int way = 0; way < ways(); ++way) meanings.push_back(in_way(way)(stmt.value));
    }
    names_.push_back(stmt.target);
    for (int way = 0; way < ways(); ++way) meanings_[way].push_back(meanings[way]);
  }

  void add(const Stmt& stmt, Block& result) {
    if (stmt.kind == Stmt::Kind::let) return add_let(stmt, result);
    if (stmt.kind == Stmt::Kind::branch && is_common(stmt.value)) {
      result.push_back({Stmt::Kind::branch,
                        {},
                        in_way(0)(stmt.value),
                        Interleaver(*this)(stmt.body),
                        one_by_one(stmt.otherwise)});
    } else if (stmt.kind == Stmt::Kind::store && is_wide_value(stmt.value)) {
      const int lanes = stmt.value->lanes;
      const Expr wide = declare(variable(stmt.target->name, stmt.value.dtype(), lanes), stmt.value, result);
      for (int way = 0; way < ways(); ++way)
        result.push_back(
            {Stmt::Kind::store, in_way(way)(stmt.target), lanes_of(wide, int64_t{way} * lanes, lanes)});
    } else {
      std::ranges::move(one_by_one({stmt}), std::back_inserter(result));
    }
  }

  [[nodiscard]] Block one_by_one(const Block& block) const {
    Block result;
    for (int way = 0; way < ways(); ++way) {
      Rewriter rewrite = in_way(way);
      std::ranges::move(rewritten(block, std::ref(rewrite)), std::back_inserter(result));
    }
    return result;
  }

  Exprs names_;
  std::vector<Exprs> meanings_;  ///< of the names, in each way
  std::unordered_map<Expr, Expr> wide_;
};

/// The loop of whole groups of iterations, and the loop of the rest.
std::optional<Block> interleaved(const Stmt& loop, int most_lanes) {
  Chain chain;
  chain.add(loop.body);
  const Expr extent = loop.target[0];
  const auto ways = static_cast<int>(std::bit_floor<uint64_t>(
      std::clamp<int64_t>(extent->bounds.high, 0, std::min(most_lanes / chain.lanes, most_ways))));
  if (chain.operations < fewest_operations || chain.stores > most_stores || ways < 2 ||
      !has_independent_iterations(loop))
    return std::nullopt;

  const Expr group = counter(loop.target->name + "_group", extent / ways);
  Block loops{{.kind = Stmt::Kind::loop,
               .target = group,
               .body = Interleaver(loop.target, group * ways, ways)(loop.body)}};
  if (extent % ways == 0) return loops;
  const Expr rest = counter(loop.target->name + "_rest", extent % ways);
  Rewriter rewrite = substituting({loop.target}, {extent / ways * ways + rest});
  loops.push_back(
      {.kind = Stmt::Kind::loop, .target = rest, .body = rewritten(loop.body, std::ref(rewrite))});
  return loops;
}

}  // namespace

bool interleave_long_chains(Block& block, int lanes) {
  bool has_changed = false;
  Block result;
  for (Stmt& stmt : block) {
    const bool in_body = interleave_long_chains(stmt.body, lanes);
    const bool is_done = interleave_long_chains(stmt.otherwise, lanes) || in_body;
    auto loops = stmt.kind == Stmt::Kind::loop && !is_done ? interleaved(stmt, lanes) : std::nullopt;
    has_changed = has_changed || is_done || loops;
    if (loops) {
      std::ranges::move(*loops, std::back_inserter(result));
    } else {
      result.push_back(std::move(stmt));
    }
  }
  block = std::move(result);
  return has_changed;
}

}  // namespace ingot
