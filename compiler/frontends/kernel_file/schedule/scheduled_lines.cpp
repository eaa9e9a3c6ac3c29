#include "compiler/frontends/kernel_file/bodies.hpp"

#include <algorithm>
#include <ranges>

#include "compiler/frontends/kernel_file/schedule/directives.hpp"
#include "compiler/ir/expr/print.hpp"
#include "compiler/ir/nest/lower.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

using namespace directives;
using namespace nest;
using Kind = Directive::Kind;

/// The loop with this name, or the entries of this list.
Loops loops_named(const LoopNest& nest, const Token& name) {
  Loops loops = nest.loops;
  std::erase_if(
      loops, [&](const Loop& loop) { return loop.name != name.text && !is_entry_of(name.text, loop.name); });
  if (!loops.empty() || name.is_list_name()) return loops;
  name.fail(
      fmt::format("there is no loop {} for this node, only [{}]. A reduction has loops if it is its "
                  "line's only one, is under no condition, and takes no extent from data",
                  in_quotes(name.text), join(nest.loops, ", ", [](const Loop& loop) { return loop.name; })));
}

int64_t factor_of(const Directive& split, const Loop& loop) {
  constexpr int64_t largest_factor = 1 << 20;
  const int64_t factor = split.factor.as_integer().value_or(0);
  if (factor >= 1 && factor <= largest_factor)
    return std::clamp<int64_t>(loop.extent()->bounds.high, 1, factor);
  split.word.fail(fmt::format("a split's factor must be a constant from 1 to {}, not {}", largest_factor,
                              to_text(split.factor)));
}

/// Applies the directives to a pipeline of the lines, and adds to the graph what the outputs need of it.
class Translator {
 public:
  Translator(const Schedule& schedule, const Signature& signature, const Target& target)
      : schedule_(schedule), signature_(signature), target_(target) {}

  Values translate(const TensorLines& lines, std::shared_ptr<const Source> source) try {
    source_ = std::move(source);
    for (const Signature::Tensor& input : signature_.inputs) tensors_.push_back({input.name, input.type});
    tensors_.insert(tensors_.end(), lines.begin(), lines.end());
    const Pipeline pipeline = scheduled();
    Values outputs(signature_.outputs.size());
    for (FuncId id = 0; id < tensors_.size(); ++id) {
      if (const auto output = tensors_[id].output) outputs[*output] = value_of(pipeline, id, tensors_.size());
    }
    return outputs;
  } catch (const ScheduleError& error) {
    source_->fail(origins_[error.origin], error.what());
  }

 private:
  Label label_of(const Token& word) {
    origins_.push_back(word.position);
    return {word.text, origins_.size() - 1};
  }

  Pipeline scheduled() {
    std::vector<Func> funcs;
    for (const TensorLine& line : tensors_) {
      funcs.push_back({label_of(line.name), line.type.dtype, line.type.shape, line.counters, line.element,
                       line.output.has_value()});
    }
    std::set<FuncId> named;
    for (const Directive& directive : schedule_) {
      named.insert({directive.owner, directive.places() ? directive.placed : directive.owner});
      funcs[directive.owner].schedule = [this, owner = directive.owner](LoopNest& nest) {
        for (const Directive& each : schedule_) {
          if (each.owner == owner && !each.places()) each.word.blamed([&] { apply(each, nest); });
        }
      };
    }
    Pipeline pipeline(std::move(funcs), named);
    for (const Directive& each : schedule_) {
      if (each.kind == Kind::compute) pipeline.compute_at(each.placed, placement_of(each, pipeline));
    }
    // A later copy is made from an earlier one, so it must be there for that one to find.
    for (const Directive& each : std::views::reverse(schedule_)) {
      if (each.kind == Kind::stage) pipeline.stage_at(each.placed, placement_of(each, pipeline));
    }
    pipeline.finish();
    return pipeline;
  }

  void apply(const Directive& directive, LoopNest& nest) {
    constexpr int most_lanes_on_gpu = 4;
    constexpr int most_lanes_on_cpu = 64;
    const Loop::Kind bound = directive.is_to_threads ? Loop::Kind::threads : Loop::Kind::tasks;
    if (directive.kind == Kind::bind && !nest.all(bound).empty()) {
      directive.word.fail(
          fmt::format("another loop is bound to {} already; name both in one directive to give each a share",
                      directive.is_to_threads ? "threads" : "blocks"));
    }
    const Loops loops = take_loops(directive, nest);
    const auto result = [&](size_t number) { return label_of(directive.results[number]); };
    if (directive.kind == Kind::split) {
      if (loops.size() != 1) directive.loops[0].fail("a split takes one loop; fuse the list first");
      nest.split(loops[0], factor_of(directive, loops[0]), result(0), result(1), Tail::guard);
    }
    if (directive.kind == Kind::fuse) nest.fuse(loops, result(0));
    if (directive.kind == Kind::reorder) nest.reorder(loops);
    for (const Loop& loop : loops) {
      if (directive.kind == Kind::vectorize)
        nest.vectorize(loop, target_.gpu ? most_lanes_on_gpu : most_lanes_on_cpu);
      if (directive.kind == Kind::unroll) nest.unroll(loop);
      if (directive.kind == Kind::parallel || directive.kind == Kind::bind) nest.bind(loop, bound);
    }
  }

  /// A list of loops stands for its innermost.
  Placement placement_of(const Directive& directive, const Pipeline& pipeline) {
    const LoopNest& nest = pipeline.nest_of(directive.owner);
    const Loops loops = loops_named(nest, directive.loops[0]);
    if (!loops.empty() && loops.back().kind == Loop::Kind::vectorized)
      directive.loops[0].fail("nothing can be placed at a vectorized loop; name the loop outside it");
    return {directive.owner, loops.empty() ? 0 : nest.depth_of(loops.back()) + 1, directive.scope,
            label_of(directive.word).origin};
  }

  /// From now on, a fault of one of these loops is blamed on this directive.
  Loops take_loops(const Directive& directive, LoopNest& nest) {
    Loops loops;
    for (const Token& name : directive.loops) {
      for (const Loop& loop : loops_named(nest, name)) {
        if (std::ranges::count(loops, loop.counter, &Loop::counter) > 0)
          name.fail("this loop is named twice");
        Loop& own = nest.loops[nest.depth_of(loop)];
        own.origin = label_of(name).origin;
        loops.push_back(own);
      }
    }
    return loops;
  }

  /// The tensor, for a `reader` of that number. A kernel that comes later is of no use to it: that might
  /// need the reader's result.
  Value value_of(const Pipeline& pipeline, FuncId id, FuncId reader) {
    if (id < signature_.inputs.size()) return signature_.inputs[id].value;
    for (const FuncId root : pipeline.order()) {
      const bool stores_it =
          root == id || std::ranges::count(pipeline[root].consumers, id, &Consumer::func) > 0;
      if (!pipeline[root].is_root() || !stores_it || root >= reader) continue;
      if (!stored_.contains(id)) add_kernel(pipeline, root);
      return stored_.at(id);
    }
    if (plain_.contains(id)) return plain_.at(id);
    Values read(id);
    for (const FuncId source : funcs_in({tensors_[id].element}))
      read[source] = value_of(pipeline, source, id);
    return plain_[id] = define_line(tensors_[id], read, signature_.graph);
  }

  void add_kernel(const Pipeline& pipeline, FuncId root) {
    auto [kernel, inputs, outputs] = lower(pipeline, root, [&](Origin origin) { return origins_[origin]; });
    kernel.source = source_;
    kernel.position = std::ranges::find(schedule_, root, &Directive::owner)->word.position;
    Signature step{signature_.graph, signature_.name};
    for (const FuncId id : inputs)
      step.inputs.push_back({tensors_[id].name, tensors_[id].type, false, value_of(pipeline, id, root)});
    for (const FuncId id : outputs) step.outputs.push_back({tensors_[id].name, tensors_[id].type});
    const Values values = add_custom_kernel(std::move(kernel), step, target_);
    for (size_t i = 0; i < outputs.size(); ++i) stored_[outputs[i]] = values[i];
  }

  const Schedule& schedule_;
  const Signature& signature_;
  const Target& target_;
  std::shared_ptr<const Source> source_;
  TensorLines tensors_;             ///< the inputs, and then the lines
  std::vector<Position> origins_;   ///< what each Origin stands for
  std::map<FuncId, Value> stored_;  ///< by kernels
  std::map<FuncId, Value> plain_;
};

/// Constants are better folded, and a tensor that is known to be empty leaves no loops to steer.
bool has_work_to_steer(const TensorLines& lines, const Signature& signature) {
  const auto is_constant = [](const Signature::Tensor& input) { return input.value.constant() != nullptr; };
  const auto is_empty = [](const auto& tensor) { return element_count(tensor.type.shape) == 0; };
  return !std::ranges::all_of(signature.inputs, is_constant) &&
         std::ranges::none_of(signature.inputs, is_empty) && std::ranges::none_of(lines, is_empty);
}

}  // namespace

Values define_by_schedule(Tokens& tokens, const TensorLines& lines, const Signature& signature,
                          const CustomOptions& options) {
  constexpr size_t most_lines = 128;  // the graph is written by recursion along them
  const Token& start = tokens.peek();
  const Schedule schedule = parse_schedules(tokens, signature, lines, options.target.gpu.has_value());
  if (schedule.empty() || signature.is_trial() || !options.follows_schedules ||
      !has_work_to_steer(lines, signature))
    return define_by_lines(lines, signature);
  if (lines.size() > most_lines) start.fail(fmt::format("a schedule steers at most {} lines", most_lines));

  Translator translator(schedule, signature, options.target);
  return schedule.front().word.blamed([&] { return translator.translate(lines, tokens.source()); });
}

}  // namespace ingot
