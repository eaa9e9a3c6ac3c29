#include "compiler/frontends/kernel_file/schedule/scheduled_lines.hpp"

#include <algorithm>

#include "compiler/frontends/kernel_file/explicit_loops.hpp"
#include "compiler/frontends/kernel_file/schedule/riders.hpp"
#include "compiler/frontends/kernel_file/schedule/writer.hpp"
#include "compiler/frontends/kernel_file/tensor_graph.hpp"
#include "compiler/ir/expr/rewrite.hpp"

namespace ingot {
namespace directives {
namespace {

/// Adds to the graph only what is asked for.
class GraphWriter {
 public:
  GraphWriter(const Stages& stages, const Signature& signature, const Target& target,
              std::shared_ptr<const Source> source)
      : stages_(stages), signature_(signature), target_(target), source_(std::move(source)) {}

  /// The tensor, for a `reader` of that number. A kernel that comes later is of no use to it: that might
  /// need the reader's result.
  Value value_of(TensorId id, TensorId reader) {
    if (id < signature_.inputs.size()) return signature_.inputs[id].value;
    for (const TensorId root : stages_.order) {
      const bool stores_it = root == id || std::ranges::count(stages_[root].riders, id, &Rider::tensor) > 0;
      if (!stages_[root].is_root() || !stores_it || root >= reader) continue;
      if (!stored_.contains(id)) add_kernel(root);
      return stored_.at(id);
    }
    if (!plain_.contains(id)) add_plain(id);
    return plain_.at(id);
  }

 private:
  /// The signature of one step of the operator.
  Signature step(const std::vector<TensorId>& inputs, const std::vector<TensorId>& outputs, TensorId reader) {
    Signature result{signature_.graph, signature_.name};
    for (const TensorId id : inputs)
      result.inputs.push_back({stages_[id].line.name, stages_[id].line.type, false, value_of(id, reader)});
    for (const TensorId id : outputs)
      result.outputs.push_back({stages_[id].line.name, stages_[id].line.type});
    return result;
  }

  void add_kernel(TensorId root) {
    constexpr int most_lanes_on_gpu = 4;
    constexpr int most_lanes_on_cpu = 64;
    auto [kernel, inputs, outputs] =
        write_kernel(stages_, root, target_.gpu ? most_lanes_on_gpu : most_lanes_on_cpu);
    kernel.source = source_;
    const Values values = add_custom_kernel(std::move(kernel), step(inputs, outputs, root), target_);
    for (size_t i = 0; i < outputs.size(); ++i) stored_[outputs[i]] = values[i];
  }

  void add_plain(TensorId id) {
    TensorLine line = stages_[id].line;
    const std::set<TensorId> read = tensors_in({line.element});
    const std::vector inputs(read.begin(), read.end());
    line.output = 0;
    line.element = Rewriter([&](Expr part, Rewriter& rewrite) -> std::optional<Expr> {
      if (!part.is(Op::element)) return std::nullopt;
      return element(std::ranges::find(inputs, part->payload.integer) - inputs.begin(), part.dtype(),
                     rewrite(part->operands));
    })(line.element);
    plain_[id] = define_by_lines({line}, step(inputs, {id}, id)).front();
  }

  const Stages& stages_;
  const Signature& signature_;
  const Target& target_;
  std::shared_ptr<const Source> source_;
  std::map<TensorId, Value> stored_;  ///< by kernels
  std::map<TensorId, Value> plain_;
};

/// Constants are better folded, and a tensor that is known to be empty leaves no loops to steer.
bool has_work_to_steer(const TensorLines& lines, const Signature& signature) {
  const auto is_constant = [](const Signature::Tensor& input) { return input.value.constant() != nullptr; };
  const auto is_empty = [](const auto& tensor) { return element_count(tensor.type.shape) == 0; };
  return !std::ranges::all_of(signature.inputs, is_constant) &&
         std::ranges::none_of(signature.inputs, is_empty) && std::ranges::none_of(lines, is_empty);
}

}  // namespace
}  // namespace directives

Values define_by_schedule(Tokens& tokens, const TensorLines& lines, const Signature& signature,
                          const CustomOptions& options) {
  using namespace directives;
  constexpr size_t most_lines = 128;  // the graph is written by recursion along them
  const Token& start = tokens.peek();
  const Schedule schedule = parse_schedules(tokens, signature, lines, options.target.gpu.has_value());
  if (schedule.empty() || signature.is_trial() || !options.follows_schedules ||
      !has_work_to_steer(lines, signature))
    return define_by_lines(lines, signature);
  if (lines.size() > most_lines) start.fail(fmt::format("a schedule steers at most {} lines", most_lines));

  return schedule.front().word.blamed([&] {
    Stages stages = staged(lines, signature, schedule);
    add_riders(stages);
    GraphWriter writer(stages, signature, options.target, tokens.source());
    Values outputs(signature.outputs.size());
    for (const TensorId id : stages.order) {
      if (const auto output = stages[id].line.output)
        outputs[*output] = writer.value_of(id, stages.all.size());
    }
    return outputs;
  });
}

}  // namespace ingot
