#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "compiler/frontends/onnx/operators/classical.hpp"
#include "compiler/frontends/onnx/operators/operands.hpp"
#include "compiler/frontends/onnx/operators/tree_lists.hpp"

namespace ingot {
namespace {

/// Integers are compared as floats of the thresholds' type.
Value features_of(const OnnxNode& node) {
  const Value x = as_rows(node.input(0));
  if (is_float(x.dtype())) return as_real(x);
  const auto thresholds = node.find_attr<Tensor>("nodes_values_as_tensor");
  return cast(thresholds && thresholds->dtype() == DType::float64 ? DType::float64 : DType::float32, x);
}

/// Targets past the last base value have none.
Value with_base_values(Value scores, const std::vector<double>& bases) {
  if (bases.empty()) return scores;
  const int64_t targets = *scores.dim(1).as_integer();
  if (std::ssize(bases) > targets) refuse("it has {} base values for {} targets", bases.size(), targets);
  Tensor row(scores.dtype(), {targets});
  for (int64_t i = 0; const double base : bases) row.set_real(i++, base);
  return scores + scores.builder().constant(row);
}

int64_t target_count(const OnnxNode& node, const TreeEnsemble& ensemble) {
  int64_t last = 0;
  for (const auto& vote : ensemble.votes) last = std::max(last, std::min<int64_t>(vote.target, INT32_MAX));
  return count_attr(node, "n_targets", last + 1);
}

/// In the trees that give a decision path, skl2onnx repeats a leaf's only vote for each class, and relies on
/// ONNX Runtime to count it once.
void drop_repeated_votes(TreeEnsemble& ensemble) {
  const auto key = [](const TreeEnsemble::Vote& vote) {
    return std::tie(vote.leaf, vote.target, vote.weight);
  };
  ensemble.votes.erase(std::ranges::unique(ensemble.votes, {}, key).begin(), ensemble.votes.end());
}

Value tree_ensemble(OnnxNode& node) {
  TreeEnsemble ensemble = trees_by_position(node);
  ensemble.targets = target_count(node, ensemble);
  const int64_t aggregate = node.attr("aggregate_function", 1);
  if (aggregate < 0 || aggregate > 3) refuse("aggregate_function is {}, but must be from 0 to 3", aggregate);
  ensemble.aggregate = static_cast<Aggregate>(aggregate);
  return transformed(tree_scores(as_rows(float_input(node, 0)), ensemble),
                     static_cast<PostTransform>(attr_between(node, "post_transform", 0, 4)));
}

Value tree_ensemble_regressor(OnnxNode& node) {
  TreeEnsemble ensemble = trees_by_id(node, "target");
  ensemble.targets = target_count(node, ensemble);
  if (ensemble.targets == 1) drop_repeated_votes(ensemble);
  constexpr std::array aggregates{Aggregate::sum, Aggregate::average, Aggregate::min, Aggregate::max};
  ensemble.aggregate = aggregates[choice_index(node, "aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"})];
  const Value scores =
      with_base_values(tree_scores(features_of(node), ensemble), reals_attr(node, "base_values"));
  return transformed(cast(DType::float32, scores), post_transform_attr(node));
}

Data tree_ensemble_classifier(GeneralNode& node) {
  node.decode_inputs();
  const Tensor labels = class_labels(node, "classlabels_int64s");
  const PostTransform transform = post_transform_attr(node);
  const std::vector<double> bases = reals_attr(node, "base_values");
  TreeEnsemble ensemble = trees_by_id(node, "class");
  const auto results = [&](Value classes, Value scores) {
    return Data{labelled(node, labels, classes), Datum::of(scores)};
  };

  // With two classes, exporters give one score, which is a margin or a probability. ONNX Runtime tells
  // them apart by the signs of the weights alone, and so gives a label that its own sigmoids contradict.
  const auto votes_only_for = [&](int64_t target) {
    return labels.size() == 2 &&
           std::ranges::all_of(ensemble.votes, [&](const auto& vote) { return vote.target == target; });
  };
  const bool is_logistic = transform == PostTransform::logistic;
  const bool is_probability =
      !is_logistic && std::ranges::none_of(ensemble.votes, [](const auto& vote) { return vote.weight < 0; });
  const auto is_second_class = [&](Value scores, int64_t column) {
    return compute(node.graph(), {scores.dim(0)},
                   [&](const Exprs& i) { return scores(i[0], column) > (is_probability ? 0.5 : 0.0); });
  };

  const bool has_one_score = votes_only_for(0) && bases.size() < 2;
  ensemble.targets = has_one_score ? 1 : labels.size();
  const Value exact = with_base_values(tree_scores(features_of(node), ensemble), bases);
  const Value scores = cast(DType::float32, exact);
  if (!has_one_score) {
    return results(votes_only_for(0)   ? is_second_class(exact, 0)
                   : votes_only_for(1) ? is_second_class(exact, 1)
                                       : best_columns(exact),
                   transformed(scores, transform));
  }
  const Value both = both_classes(is_probability ? 1 - scores : -scores, scores);
  return results(is_second_class(exact, 0),
                 is_logistic || transform == PostTransform::probit ? transformed(both, transform) : both);
}

constexpr auto operators = std::to_array<Operator>({
    {"ai.onnx.ml.TreeEnsemble", tree_ensemble},
    {"ai.onnx.ml.TreeEnsembleClassifier", tree_ensemble_classifier},
    {"ai.onnx.ml.TreeEnsembleRegressor", tree_ensemble_regressor, Halves::keep},
});

}  // namespace

OperatorFamily tree_operators() { return {"Decision trees", operators}; }

}  // namespace ingot
