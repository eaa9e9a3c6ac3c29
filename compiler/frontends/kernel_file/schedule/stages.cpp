#include "compiler/frontends/kernel_file/schedule/stages.hpp"

#include <algorithm>
#include <ranges>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/support/text.hpp"

namespace ingot::directives {
namespace {

/// Inlining a chain of stencils multiplies their sizes, so it has to stop somewhere.
bool is_cheap(Expr element) {
  constexpr int most_reads = 16;
  constexpr int deepest = 64;
  int reads = 0;
  for_each(Op::element, element, [&](Expr) { ++reads; });
  return !element->contains(Op::reduce) && reads <= most_reads && element->depth <= deepest &&
         operation_count(element) <= deepest * 2;
}

/// Gives loops to the reduction, if there is just one that is always evaluated.
void set_element(Stage& stage, Expr element) {
  stage.element = stage.finish = element;
  Exprs outermost;
  Rewriter([&](Expr part, Rewriter&) -> std::optional<Expr> {
    if (part.is(Op::reduce)) outermost.push_back(part);
    return part.is(Op::reduce) || part.is(Op::when) ? std::optional(part) : std::nullopt;
  })(stage.finish);
  if (outermost.size() != 1) return;

  const Expr whole = outermost[0];
  const auto can_be_loop = [&](Expr part) {
    if (!part.is(Op::reduce) || part->combiner() != whole->combiner()) return false;
    const Expr extent = part[0][0];
    return !extent->contains(Op::element) && !extent->contains(Op::reduce) && !extent->contains(Op::check);
  };
  if (!can_be_loop(whole)) return;
  for (stage.term = whole; can_be_loop(stage.term); stage.term = stage.term[1])
    stage.reduced.push_back(stage.term[0]);
  stage.combiner = whole->combiner();
  stage.total = variable("total", whole.dtype());
  stage.finish = Rewriter([&](Expr part, Rewriter&) -> std::optional<Expr> {
    if (part == whole) return stage.total;
    return part.is(Op::reduce) ? std::optional(part) : std::nullopt;
  })(stage.finish);
}

class Placer {
 public:
  Placer(const TensorLines& lines, const Signature& signature, const Schedule& schedule) {
    for (const Signature::Tensor& input : signature.inputs) all_.push_back({{input.name, input.type}});
    for (const TensorLine& line : lines) all_.push_back({line});
    std::set<TensorId> named;
    for (const Directive& directive : schedule) {
      all_[directive.owner].directives.push_back(directive);
      named.insert(directive.owner);
      if (directive.kind >= Directive::Kind::stage) named.insert(directive.placed);
    }
    inline_all_but(named);
    list_needed();
    for (const TensorId id : named) {
      if (!all_[id].directives.empty()) arrange(id);
    }
    for (const Directive& directive : schedule) {
      if (directive.kind == Directive::Kind::compute) place(directive.placed, directive);
    }
    // A later copy is made from an earlier one, so it must be there for that one to find.
    for (const Directive& directive : std::views::reverse(schedule)) {
      if (directive.kind == Directive::Kind::stage) add_copy(directive);
    }
  }

  Stages finish() {
    for (TensorId id = 0; id < all_.size(); ++id) {
      if (all_[id].placement) check_readers(id);
    }
    return std::move(stages_);
  }

 private:
  void inline_all_but(const std::set<TensorId>& named) {
    std::set<TensorId> inlined;
    Rewriter expand = replacing(Op::element, [&](Expr read) {
      if (!inlined.contains(read->payload.integer)) return read;
      const Stage& source = all_[read->payload.integer];
      return substituting(source.line.counters, read->operands)(source.element);
    });
    for (TensorId id = 0; id < all_.size(); ++id) {
      Stage& stage = all_[id];
      if (!stage.line.element.defined()) continue;
      set_element(stage, expand(stage.line.element));
      if (!stage.line.output && !named.contains(id) && is_cheap(stage.element)) inlined.insert(id);
    }
  }

  void list_needed() {
    std::set<TensorId> read;
    for (TensorId id = all_.size(); id-- > 0 && all_[id].line.element.defined();) {
      if (!all_[id].line.output && !read.contains(id)) continue;
      stages_.order.insert(stages_.order.begin(), id);
      read.merge(tensors_in(all_[id].parts()));
    }
  }

  /// The order of a tensor's loops is the same for any region.
  void arrange(TensorId id) {
    const Stage& stage = all_[id];
    const Shape& shape = stage.line.type.shape;
    NameSupply names;
    for (const Expr each : stage.counters()) names.avoid(each->name);
    nests_[id] = arranged({stage.line.name, stage.counters(), {Exprs(shape.size(), 0), shape}},
                          stage.directives, names);
  }

  void place(TensorId id, const Directive& directive) {
    if (all_[id].placement) directive.word.fail("this tensor is computed at another loop already");
    all_[id].placement = {directive.owner, nests_.at(directive.owner).depth_of(directive.loops[0]),
                          directive.scope, directive.word};
    for (const Loop& loop : nests_[id].loops) {
      if (loop.is_bound())
        loop.name.fail("this tensor is computed inside another's loop, whose tasks and threads it must use");
    }
  }

  [[nodiscard]] bool is_inside(TensorId id, const Placement& loop) const {
    for (const Stage* stage = &all_[id]; stage->placement; stage = &all_[stage->placement->host]) {
      if (stage->placement->host == loop.host) return stage->placement->depth >= loop.depth;
    }
    return id == loop.host;
  }

  /// What a line does with its total comes after the reduction's loops.
  [[nodiscard]] bool finishes_inside(TensorId id, const Placement& loop) const {
    return id == loop.host ? loop.depth <= nests_.at(id).depth_of_reduction() : is_inside(id, loop);
  }

  void add_copy(const Directive& directive) {
    const TensorId source = directive.placed;
    const auto copy = static_cast<int64_t>(all_.size());
    TensorLine line{all_[source].line.name, all_[source].line.type};
    line.name.text += ".staged";
    for (const Expr size : line.type.shape)
      line.counters.push_back(counter(std::to_string(line.counters.size()), size));
    line.element = element(static_cast<int64_t>(source), line.type.dtype, line.counters);
    set_element(all_.emplace_back(Stage{line}), line.element);
    place(copy, directive);

    const Placement& loop = *all_[copy].placement;
    Rewriter redirect = replacing(Op::element, [&](Expr read) {
      return std::cmp_equal(read->payload.integer, source) ? element(copy, read.dtype(), read->operands)
                                                           : read;
    });
    for (const TensorId id : stages_.order) {
      Stage& reader = all_[id];
      if (reader.term.defined() && is_inside(id, loop)) reader.term = redirect(reader.term);
      if (finishes_inside(id, loop)) reader.finish = redirect(reader.finish);
    }
    const auto after = std::ranges::find(stages_.order, source);
    stages_.order.insert(after == stages_.order.end() ? stages_.order.begin() : after + 1, copy);
  }

  [[nodiscard]] bool is_read_by_kernel(TensorId id, TensorId root) const {
    return std::ranges::any_of(stages_.order, [&](TensorId member) {
      return stages_.root_of(member) == root && tensors_in(all_[member].parts()).contains(id);
    });
  }

  /// An output's needs are met in any case: it rides along, or what it reads is stored or computed again.
  void check_readers(TensorId id) const {
    const Placement& loop = *all_[id].placement;
    const TensorId root = stages_.root_of(id);
    const std::string name = in_quotes(all_[id].line.name.text);
    bool is_read = false;
    for (const TensorId reader : stages_.order) {
      const Stage& stage = all_[reader];
      if (!tensors_in(stage.parts()).contains(id)) continue;
      if (is_inside(reader, loop)) {
        is_read = true;
        if (finishes_inside(reader, loop) || !tensors_in({stage.finish}).contains(id)) continue;
        loop.directive.fail(fmt::format("{} also reads {} outside its reduction, and so outside this loop",
                                        in_quotes(stage.line.name.text), name));
      }
      const bool is_elsewhere = stages_.root_of(reader) != root && !is_read_by_kernel(reader, root);
      if (!is_elsewhere || !(stage.line.output || all_[id].line.output)) {
        loop.directive.fail(fmt::format("{} also reads {}, and is not computed inside this loop",
                                        in_quotes(stage.line.name.text), name));
      }
    }
    if (!is_read) loop.directive.fail("nothing inside this loop reads the tensor");
  }

  Stages stages_;
  std::vector<Stage>& all_ = stages_.all;
  std::map<TensorId, Nest> nests_;
};

}  // namespace

TensorId Stages::root_of(TensorId id) const {
  while (all[id].placement) id = all[id].placement->host;
  return id;
}

Stages staged(const TensorLines& lines, const Signature& signature, const Schedule& schedule) {
  return Placer(lines, signature, schedule).finish();
}

std::vector<Exprs> reads_of(TensorId tensor, const Exprs& exprs) {
  std::vector<Exprs> reads;
  for (const Expr expr : exprs) {
    for_each(Op::element, expr, [&](Expr read) {
      if (std::cmp_equal(read->payload.integer, tensor)) reads.push_back(read->operands);
    });
  }
  return reads;
}

std::set<TensorId> tensors_in(const Exprs& exprs) {
  std::set<TensorId> tensors;
  for (const Expr expr : exprs)
    for_each(Op::element, expr, [&](Expr read) { tensors.insert(read->payload.integer); });
  return tensors;
}

}  // namespace ingot::directives
