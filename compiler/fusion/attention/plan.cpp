#include <algorithm>
#include <memory>
#include <optional>
#include <ranges>
#include <span>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "compiler/fusion/attention/form.hpp"
#include "compiler/ir/expr/rewrite.hpp"

namespace ingot {
namespace {

/// Walks back from the outputs, and keeps only the stores and the groups that are still needed.
class MaskRemover {
 public:
  MaskRemover(const Graph& graph, Fusion& fusion) : graph_(graph), fusion_(fusion) {
    for (const Group& group : fusion.groups) {
      if (group.form)
        looked_through_.insert(group.form->looked_through.begin(), group.form->looked_through.end());
      for (const ValueId output : results_of(group)) computed_in_[output] = &group;
    }
    for (const Port& output : graph.outputs) is_read_[output.value] = true;
  }

  void run() {
    for (Group& group : std::views::reverse(fusion_.groups)) {
      const std::vector<ValueId> results = results_of(group);
      bool has_lost_store = false;
      for (const ValueId result : results) {
        has_lost_store = has_lost_store || looked_through_.contains(result);
        if (is_read_[result] || looked_through_.contains(result))
          fusion_.is_stored[result] = is_read_[result];
      }
      if (has_lost_store &&
          std::ranges::none_of(results, [&](ValueId value) { return fusion_.is_stored[value]; })) {
        group.stages.clear();
      } else {
        note_reads(group);
      }
    }
    std::erase_if(fusion_.groups, [](const Group& group) { return group.stages.empty(); });
  }

 private:
  static std::vector<ValueId> results_of(const Group& group) {
    std::vector<ValueId> results;
    for (const Stage& stage : group.stages) {
      for (const Member& member : stage.members)
        results.insert(results.end(), member.node->outputs.begin(), member.node->outputs.end());
    }
    return results;
  }

  void note_read(ValueId value, const Group& reader) {
    const Node* producer = fusion_.producers[value];
    if (producer != nullptr && computed_in_[value] == nullptr) {
      for (const ValueId input : producer->inputs) note_read(input, reader);
    } else if (computed_in_[value] != &reader) {
      is_read_[value] = true;
    }
  }

  void note_reads(const Group& group) {
    const auto note_inputs = [&](const Node& node) {
      for (const ValueId input : node.inputs) note_read(input, group);
    };
    // A form stands for all between the two products.
    for (const Stage& stage : std::span(group.stages).subspan(group.form ? 2 : 0)) {
      for (const Member& member : stage.members) note_inputs(*member.node);
    }
    if (!group.form) return;
    note_inputs(group.stages[0].root());
    for (const Expr formula : {group.form->logit, group.form->sink.value_or(0)}) {
      for (const Expr read : elements_read(formula)) note_read(read->payload.integer, group);
    }
  }

  const Graph& graph_;
  Fusion& fusion_;
  std::unordered_set<ValueId> looked_through_;
  std::vector<const Group*> computed_in_ = std::vector<const Group*>(graph_.values.size());
  std::vector<bool> is_read_ = std::vector<bool>(graph_.values.size());
};

/// How many neighbours along the axis of `counter` give `formula` the same value, as when a model joins the
/// axes of samples and heads.
int64_t repeats_along(Expr formula, Expr counter) {
  int64_t most = 1;
  for_each(Op::div, formula, [&](Expr quotient) {
    const int64_t run = quotient[1].as_integer().value_or(0);
    if (quotient[0] != counter || run <= most || counter[0] % run != 0) return;
    const Expr within = ingot::counter("within", run);
    const Expr split = ingot::counter("run", counter[0] / run) * run + within;
    if (!depends_on(substitute(formula, counter, split), within)) most = run;
  });
  return most;
}

/// They follow from the number of keys alone, so no result depends on the threads or on the batch.
Expr parts_on_cpu(const AttentionForm& form) {
  constexpr int64_t fewest_keys = 512;
  constexpr int64_t keys_per_pair = 2048;  // memory serves long streams faster
  constexpr int64_t most_parts = 32;
  return select(form.keys() >= fewest_keys, clamp(2 * ceil_div(form.keys(), keys_per_pair), 2, most_parts),
                1);
}

/// Enough to keep all processors busy, even where several heads share a block.
Expr parts_on_gpu(const AttentionForm& form, const Gpu& gpu) {
  constexpr int64_t keys_per_part = 64;
  const Expr filling = 12 * gpu.processors / max(element_count(form.heads()) * form.queries(), 1);
  return select(form.keys() > AttentionForm::few_keys,
                clamp(min(ceil_div(form.keys(), keys_per_part), filling), 1, KeyParts::most), 1);
}

class AttentionPlanner {
 public:
  AttentionPlanner(Graph& graph, Fusion& fusion) : graph_(graph), fusion_(fusion), forms_(graph, fusion) {}

  void run(const std::optional<Gpu>& gpu) {
    for (Group& group : std::exchange(fusion_.groups, {})) {
      // A GPU's kernel for few queries looks at the mask itself.
      if (group.form && !(gpu && group.form->is_decoding() == true)) add_visibility(group);
      if (group.form) split_keys(*group.form, group.stages[2].domain.back(), gpu);
      fusion_.groups.push_back(group);
      if (group.form && group.form->parts.results) add_auxiliary(Group::Kind::attention_merge, group);
    }
  }

 private:
  ValueId add_value(DType dtype, Shape shape) {
    fusion_.producers.push_back(nullptr);
    fusion_.is_stored.push_back(true);
    return graph_.add_value({dtype, std::move(shape)});
  }

  void add_auxiliary(Group::Kind kind, const Group& attention) {
    fusion_.groups.emplace_back(attention).kind = kind;
  }

  void add_visibility(const Group& group) {
    constexpr int64_t fewest_scores = 4096;  // that are worth another call
    AttentionForm& form = *group.form;
    if (!form.mask || form.keys()->bounds.high <= Visibility::side ||
        element_count(form.domain)->bounds.high < fewest_scores)
      return;
    const Expr summarised = select(form.mask->is_clear, cast(DType::float32, 1), form.mask->bias);
    std::vector<Summary>& earlier = summaries_[summarised];
    const size_t epoch = forms_.epoch_of(group.handed_on[0]);
    for (const Summary& summary : earlier) {
      if (summary.epoch != epoch || summary.domain != form.domain) continue;
      form.visibility = summary.visibility;
      return;
    }
    form.visibility = new_visibility(form, summarised);
    earlier.push_back({epoch, form.domain, *form.visibility});
    add_auxiliary(Group::Kind::visibility, group);
  }

  Visibility new_visibility(const AttentionForm& form, Expr summarised) {
    Visibility visibility;
    for (const Expr counter : axis_counters(form.heads())) {
      const bool varies = depends_on(summarised, counter);
      visibility.repeats.push_back(varies ? repeats_along(summarised, counter) : 1);
      visibility.planes.push_back(varies ? counter[0] / visibility.repeats.back() : 1);
    }
    const Expr rows = element_count(visibility.planes) * ceil_div(form.queries(), Visibility::side);
    visibility.tiles = add_value(DType::uint8, {rows, form.key_tiles()});
    visibility.spans = add_value(DType::int64, {rows, 2});
    visibility.ceilings = add_value(DType::float32, {rows});
    return visibility;
  }

  void split_keys(AttentionForm& form, Expr width, const std::optional<Gpu>& gpu) {
    const Expr count = gpu ? parts_on_gpu(form, *gpu) : parts_on_cpu(form);
    const Expr is_split = form.is_decoding() && count > 1;
    if (is_split == false) return;
    form.parts.count = select(is_split, count, 1);
    form.parts.results = add_value(
        DType::float32,
        {element_count(form.heads()), select(is_split, form.queries(), 0), form.parts.count, width + 2});
  }

  struct Summary {
    size_t epoch = 0;
    Shape domain;
    Visibility visibility;
  };

  Graph& graph_;
  Fusion& fusion_;
  AttentionForms forms_;
  std::unordered_map<Expr, std::vector<Summary>> summaries_;
};

}  // namespace

void plan_attention(Graph& graph, Fusion& fusion, const std::optional<Gpu>& gpu) {
  if (std::ranges::none_of(fusion.groups, [](const Group& group) { return group.form != nullptr; })) return;
  MaskRemover(graph, fusion).run();
  AttentionPlanner(graph, fusion).run(gpu);
}

}  // namespace ingot
