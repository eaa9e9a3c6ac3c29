// Strided vectors that start at neighbouring elements are the fields of a record for each lane:
//
//   x[ramp(i, n, 4)]       a e . .                         x[ramp(i, 1, 2)]       a b
//   x[ramp(i + 1, n, 4)]   b f . .      are shuffles of    x[ramp(i + n, 1, 2)]   e f     and two more
#include "compiler/ir/loop/transforms.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <functional>
#include <map>
#include <set>
#include <span>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "compiler/ir/expr/polynomial.hpp"
#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ir/expr/shape.hpp"
#include "compiler/ir/loop/blocks.hpp"
#include "compiler/ir/loop/shuffles.hpp"

namespace ingot {
namespace {

constexpr int64_t most_fields = 32;

/// A stride of at most 1 is that of a broadcast that may not happen.
bool is_strided(Expr place) {
  const Expr offset = place[0];
  return offset.is(Op::ramp) && offset[1]->bounds.high > 1 && place[1]->lanes == 1 &&
         std::has_single_bit(static_cast<unsigned>(place->lanes)) && place.dtype() != DType::index &&
         std::ranges::none_of(place->operands, [](Expr part) {
           return part->contains(Op::load) || part->contains(Op::check);
         });
}

/// Places that differ only in starting one element after the other.
struct Record {
  Exprs fields;

  [[nodiscard]] int count() const { return static_cast<int>(fields.size()); }
  [[nodiscard]] int lanes() const { return fields[0]->lanes; }
  [[nodiscard]] Expr stride() const { return fields[0][0][1]; }

  /// The same elements as contiguous vectors.
  [[nodiscard]] Exprs runs() const {
    const bool is_dense = stride() == count();
    const Expr place = fields[0];
    Exprs all;
    for (int i = 0; i < (is_dense ? count() : lanes()); ++i) {
      const Expr start = place[0][0] + i * (is_dense ? lanes() : stride());
      all.push_back(load(place->name, place.dtype(), ramp(start, 1, is_dense ? lanes() : count()), place[1]));
    }
    return all;
  }
};

/// Records with gaps between them are cut into powers of two, which fill vectors evenly.
void add_records(std::span<const Expr> neighbours, std::vector<Record>& records) {
  while (neighbours.size() > 1) {
    const Expr offset = neighbours[0][0];
    const int64_t most = std::min(std::ssize(neighbours), offset[1]->bounds.high);
    const size_t count = offset[1] == most && most <= most_fields
                             ? static_cast<size_t>(most)
                             : std::bit_floor<size_t>(std::min<int64_t>(most, offset->lanes));
    records.push_back({{neighbours.begin(), neighbours.begin() + static_cast<ptrdiff_t>(count)}});
    neighbours = neighbours.subspan(count);
  }
}

std::vector<Record> records_among(const Exprs& places) {
  std::unordered_map<Expr, std::map<int64_t, Expr>> families;  // by the place without its constant term
  for (const Expr place : places) {
    const Expr offset = place[0];
    const Polynomial start(offset[0]);
    const bool has_constant = !start.terms().empty() && start.terms().back().factors.empty();
    const int64_t constant = has_constant ? start.terms().back().coefficient : 0;
    families[rebuild(place, {ramp(offset[0] - constant, offset[1], offset->lanes), place[1]})][constant] =
        place;
  }
  std::vector<Record> records;
  for (const auto& [origin, family] : families) {
    Exprs neighbours;
    for (const auto& [constant, place] : family) {
      neighbours.push_back(place);
      if (!family.contains(constant + 1)) add_records(std::exchange(neighbours, {}), records);
    }
  }
  return records;
}

/// Rewrites a run of lets and stores in which no name changes its meaning. It loads a record where the first
/// of its fields is read, and stores one where the last is written.
class Grouper {
 public:
  Grouper(std::span<const Stmt> run, int& names, Block& out) : run_(run), names_(names), out_(out) {
    Exprs loads;
    Exprs stores;
    std::set<std::string> read;
    std::set<std::string> written;
    std::set<std::string> ordered;  // whose stores may overlap
    const auto note_loads = [&](Expr expr) {
      for_each(Op::load, expr, [&](Expr load) {
        read.insert(load->name);
        if (is_strided(load)) loads.push_back(load);
      });
    };
    for (const Stmt& stmt : run) {
      note_loads(stmt.value);
      if (stmt.kind != Stmt::Kind::store) continue;
      const Expr place = stmt.target;
      std::ranges::for_each(place->operands, note_loads);
      written.insert(place->name);
      if (is_strided(place) && std::ranges::count(stores, place) == 0) {
        stores.push_back(place);
      } else {
        ordered.insert(place->name);
      }
    }
    std::erase_if(loads, [&](Expr place) { return written.contains(place->name); });
    std::erase_if(stores,
                  [&](Expr place) { return read.contains(place->name) || ordered.contains(place->name); });
    for (const Record& record : records_among(concatenated(loads, stores))) {
      for (const Expr field : record.fields) records_.emplace(field, record);
    }
  }

  void emit() {
    if (records_.empty()) return append(out_, {run_.begin(), run_.end()});
    Rewriter shuffling = replacing(Op::load, [&](Expr place) { return loaded(place); });
    for (Stmt stmt : run_) {
      stmt.value = shuffling(stmt.value);
      if (stmt.kind == Stmt::Kind::store && records_.contains(stmt.target)) {
        store(stmt.target, stmt.value);
      } else {
        out_.push_back(std::move(stmt));
      }
    }
  }

 private:
  Expr named(Expr value) {
    const Expr name = variable(fmt::format("shuffled.{}", names_++), value.dtype(), value->lanes);
    out_.push_back({Stmt::Kind::let, name, value});
    return name;
  }

  Expr loaded(Expr place) {
    if (!records_.contains(place)) return place;
    if (values_.contains(place)) return values_.at(place);
    const Record& record = records_.at(place);
    const Exprs runs = record.runs();
    const size_t share = runs.size() / record.count();
    Exprs vectors;
    for (size_t first = 0; first < runs.size(); first += share)
      vectors.push_back(named(side_by_side(std::span(runs).subspan(first, share))));
    vectors = deinterleaved(vectors, std::bind_front(&Grouper::named, this));
    for (int i = 0; i < record.count(); ++i) values_[record.fields[i]] = vectors[i];
    return values_.at(place);
  }

  void store(Expr place, Expr value) {
    values_[place] = named(splat(value, place->lanes));
    const Record& record = records_.at(place);
    Exprs vectors;
    for (const Expr field : record.fields) {
      if (!values_.contains(field)) return;
      vectors.push_back(values_.at(field));
    }
    vectors = interleaved(vectors, std::bind_front(&Grouper::named, this));
    for (int64_t position = 0; const Expr run : record.runs()) {
      const Expr part = lanes_of(vectors[position / record.lanes()], position % record.lanes(), run->lanes);
      out_.push_back({Stmt::Kind::store, run, part});
      position += run->lanes;
    }
  }

  std::span<const Stmt> run_;
  int& names_;
  Block& out_;
  std::unordered_map<Expr, Record> records_;  ///< by each of their fields
  std::unordered_map<Expr, Expr> values_;     ///< of the fields so far
};

void group_in(Block& block, int& names) {
  Block result;
  std::unordered_set<Expr> declared;
  auto begin = block.begin();
  for (auto stmt = begin; stmt != block.end(); ++stmt) {
    if (stmt->kind == Stmt::Kind::store) continue;
    if (stmt->kind == Stmt::Kind::let && declared.insert(stmt->target).second) continue;
    Grouper({begin, stmt}, names, result).emit();
    begin = stmt + 1;
    group_in(stmt->body, names);
    group_in(stmt->otherwise, names);
    result.push_back(std::move(*stmt));
  }
  Grouper({begin, block.end()}, names, result).emit();
  block = std::move(result);
}

}  // namespace

void group_strided_accesses(Block& block) {
  int names = 0;
  group_in(block, names);
}

}  // namespace ingot
