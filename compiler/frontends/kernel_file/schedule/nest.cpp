#include "compiler/frontends/kernel_file/schedule/nest.hpp"

#include <algorithm>

#include "compiler/ir/expr/print.hpp"
#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/support/text.hpp"

namespace ingot::directives {
namespace {

/// Where the loop with this name is, or the entries of this list.
std::vector<size_t> positions_of(const Nest& nest, const Token& name) {
  std::vector<size_t> positions;
  for (size_t i = 0; i < nest.loops.size(); ++i) {
    const std::string& own = nest.loops[i].name.text;
    if (own == name.text || is_entry_of(name.text, own)) positions.push_back(i);
  }
  if (positions.empty() && !name.is_list_name()) {
    const std::string others = join(nest.loops, ", ", [](const Loop& loop) { return loop.name.text; });
    name.fail(
        fmt::format("there is no loop {} for this node, only [{}]. A reduction has loops if it is its line's "
                    "only one, is "
                    "under no condition, and takes no extent from data",
                    in_quotes(name.text), others));
  }
  return positions;
}

void replace_counters(Nest& nest, const Exprs& from, const Exprs& to) {
  Rewriter replace = substituting(from, to);
  for (Loop& loop : nest.loops) loop.counter = replace(loop.counter);  // its extent may hold them
  for (Guard& guard : nest.guards) guard.holds = replace(guard.holds);
  nest.point = replace(nest.point);
}

class Arranger {
 public:
  Arranger(const Domain& domain, NameSupply& names) : tensor_(domain.tensor), names_(names) {
    for (const Expr own : domain.counters) {
      const size_t axis = nest_.point.size();
      const bool is_reduction = axis >= domain.region.extents.size();
      const Expr size = substituting(part_of(domain.counters, 0, axis), nest_.point)(own[0]);
      Expr extent = is_reduction ? size : domain.region.extents[axis];
      if (!domain.least_extents.empty()) extent = max(extent, domain.least_extents[axis]);
      Token name = tensor_;
      name.text = own->name;
      const Loop& loop = nest_.loops.emplace_back(new_loop(name, extent, is_reduction));
      const Expr index =
          nest_.point.emplace_back(loop.counter + (is_reduction ? 0 : domain.region.begin[axis]));
      nest_.guards.push_back({index >= 0, is_reduction});
      nest_.guards.push_back({index < size, is_reduction});
    }
  }

  void apply(const Directive& directive) {
    switch (directive.kind) {
      case Directive::Kind::split: return split(directive);
      case Directive::Kind::fuse: return fuse(directive);
      case Directive::Kind::reorder: return reorder(directive);
      case Directive::Kind::vectorize: return mark(directive, Loop::Kind::vector);
      case Directive::Kind::unroll: return mark(directive, Loop::Kind::unrolled);
      case Directive::Kind::parallel: return mark(directive, Loop::Kind::tasks);
      case Directive::Kind::bind:
        return mark(directive, directive.is_to_threads ? Loop::Kind::threads : Loop::Kind::tasks);
      case Directive::Kind::stage:
      case Directive::Kind::compute: return;
    }
  }

  Nest finish() {
    // Running a loop's rounds at once is the same as running them innermost.
    const auto vector = std::ranges::find(nest_.loops, Loop::Kind::vector, &Loop::kind);
    if (vector != nest_.loops.end()) std::rotate(vector, vector + 1, nest_.loops.end());
    for (size_t outer = 0; outer < nest_.loops.size(); ++outer) {
      for (size_t inner = outer + 1; inner < nest_.loops.size(); ++inner)
        check_order(nest_.loops[outer], nest_.loops[inner]);
    }
    return std::move(nest_);
  }

 private:
  Loop new_loop(const Token& name, Expr extent, bool is_reduction) {
    return {name, counter(names_.fresh(tensor_.text + "." + name.text), extent), is_reduction};
  }

  std::vector<size_t> named_by(const Directive& directive) {
    std::vector<size_t> all;
    for (const Token& name : directive.loops) {
      for (const size_t position : positions_of(nest_, name)) {
        if (std::ranges::count(all, position) > 0) name.fail("this loop is named twice");
        Loop& loop = nest_.loops[all.emplace_back(position)];
        if (directive.kind != Directive::Kind::reorder && loop.kind != Loop::Kind::serial)
          name.fail("this loop is already vectorized, unrolled, parallel or bound");
        loop.name.position = name.position;
      }
    }
    return all;
  }

  void split(const Directive& directive) {
    constexpr int64_t largest_factor = 1 << 20;
    const std::vector<size_t> positions = named_by(directive);
    if (positions.size() != 1) directive.loops[0].fail("a split takes one loop; fuse the list first");
    const Loop old = nest_.loops[positions[0]];
    int64_t factor = directive.factor.as_integer().value_or(0);
    if (factor < 1 || factor > largest_factor) {
      directive.word.fail(fmt::format("a split's factor must be a constant from 1 to {}, not {}",
                                      largest_factor, to_text(directive.factor)));
    }
    factor = std::clamp<int64_t>(old.extent()->bounds.high, 1, factor);
    const Loop outer = new_loop(directive.results[0], ceil_div(old.extent(), factor), old.is_reduction);
    const Loop inner = new_loop(directive.results[1], factor, old.is_reduction);
    nest_.loops[positions[0]] = inner;
    nest_.loops.insert(nest_.loops.begin() + static_cast<ptrdiff_t>(positions[0]), outer);
    const Expr index = outer.counter * factor + inner.counter;
    replace_counters(nest_, {old.counter}, {index});
    nest_.guards.push_back({index < old.extent(), old.is_reduction, true});
  }

  void fuse(const Directive& directive) {
    const std::vector<size_t> positions = named_by(directive);
    const size_t first = positions.empty() ? 0 : std::ranges::min(positions);
    const bool is_reduction = !positions.empty() && nest_.loops[first].is_reduction;
    Exprs counters;
    Shape extents;
    for (const size_t position : positions) {
      const Loop& loop = nest_.loops[position];
      if (loop.is_reduction != is_reduction)
        loop.name.fail("a reduction's loop cannot be fused with an axis");
      if (!is_size_formula(loop.extent())) loop.name.fail("a loop whose extent varies cannot be fused");
      counters.push_back(loop.counter);
      extents.push_back(is_reduction ? max(loop.extent(), 0) : loop.extent());
    }
    const Loop fused = new_loop(directive.results[0], element_count(extents), is_reduction);
    std::erase_if(nest_.loops,
                  [&](const Loop& loop) { return std::ranges::count(counters, loop.counter) > 0; });
    nest_.loops.insert(nest_.loops.begin() + static_cast<ptrdiff_t>(first), fused);
    replace_counters(nest_, counters, unflatten(fused.counter, extents));
  }

  void reorder(const Directive& directive) {
    const std::vector<size_t> order = named_by(directive);
    std::vector<size_t> places = order;
    std::ranges::sort(places);
    const std::vector<Loop> before = nest_.loops;
    for (size_t i = 0; i < order.size(); ++i) nest_.loops[places[i]] = before[order[i]];
  }

  void mark(const Directive& directive, Loop::Kind kind) {
    const auto is_used = [&] { return std::ranges::count(nest_.loops, kind, &Loop::kind) > 0; };
    if (directive.kind == Directive::Kind::bind && is_used()) {
      directive.word.fail(
          fmt::format("another loop is bound to {} already; name both in one directive to "
                      "give each a share",
                      directive.is_to_threads ? "threads" : "blocks"));
    }
    for (const size_t position : named_by(directive)) {
      Loop& loop = nest_.loops[position];
      if (kind == Loop::Kind::vector && is_used())
        loop.name.fail("another of these loops is vectorized already");
      loop.kind = kind;
      if (loop.is_bound() && loop.is_reduction)
        loop.name.fail("this is a reduction's loop: its rounds update one element, so they would race");
    }
  }

  static void check_order(const Loop& outer, const Loop& inner) {
    if (!inner.is_bound() && depends_on(outer.extent(), inner.counter)) {
      const bool is_vector = inner.kind == Loop::Kind::vector;
      (is_vector ? inner : outer)
          .name.fail(fmt::format(
              "the extent of {} depends on {}, so {}", in_quotes(outer.name.text), in_quotes(inner.name.text),
              is_vector ? "it would differ from lane to lane" : "it must stay inside that loop"));
    }
    if (inner.kind == Loop::Kind::tasks && !outer.is_bound()) {
      inner.name.fail(
          fmt::format("a kernel's tasks are its outermost loops, but this is inside {}; reorder them",
                      in_quotes(outer.name.text)));
    }
  }

  Token tensor_;
  NameSupply& names_;
  Nest nest_;
};

}  // namespace

std::string NameSupply::fresh(const std::string& hint) {
  std::string name = hint;
  for (size_t number = taken_.size(); !taken_.insert(name).second; ++number)
    name = fmt::format("{}.{}", hint, number);
  return name;
}

size_t Nest::depth_of(const Token& name) const {
  const std::vector<size_t> positions = positions_of(*this, name);
  if (positions.empty()) return 0;
  if (loops[positions.back()].kind == Loop::Kind::vector)
    name.fail("nothing can be placed at a vectorized loop; name the loop outside it");
  return positions.back() + 1;
}

size_t Nest::depth_of_reduction() const {
  return std::ranges::find_if(loops, &Loop::is_reduction) - loops.begin();
}

Nest arranged(const Domain& domain, const Schedule& directives, NameSupply& names) {
  Arranger arranger(domain, names);
  for (const Directive& directive : directives) directive.word.blamed([&] { arranger.apply(directive); });
  return arranger.finish();
}

void share_among_threads(Nest& nest, Expr thread, NameSupply& names) {
  Exprs counters;
  Shape extents;
  for (const Loop& loop : nest.loops) {
    if (loop.is_reduction || loop.kind != Loop::Kind::serial) break;
    counters.push_back(loop.counter);
    extents.push_back(loop.extent());
  }
  const Expr count = element_count(extents);
  for (size_t i = 0; i < counters.size(); ++i)
    nest.loops[i].counter =
        counter(names.fresh(counters[i]->name + ".round"), i == 0 ? ceil_div(count, thread[0]) : 1);
  const Expr index = counters.empty() ? thread : nest.loops[0].counter * thread[0] + thread;
  replace_counters(nest, counters, unflatten(index, extents));
  nest.guards.push_back({index < count, false, true});
}

}  // namespace ingot::directives
