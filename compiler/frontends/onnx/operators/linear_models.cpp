// Linear models and support vector machines. They compute in float32, whatever the type of their input.
#include <algorithm>
#include <numeric>
#include <optional>
#include <string_view>
#include <vector>

#include "compiler/frontends/onnx/operators/classical.hpp"
#include "compiler/frontends/onnx/operators/operands.hpp"
#include "compiler/ops/ml/distances.hpp"
#include "compiler/ops/ml/svm.hpp"

namespace ingot {
namespace {

Value as_samples(Value x) { return cast(DType::float32, as_rows(x)); }

/// An attribute that must have `count` entries.
Value vector_attr(const OnnxNode& node, std::string_view name, int64_t count) {
  const Floats entries = node.attr(name, Floats());
  if (std::ssize(entries) != count)
    refuse("{} has {} entries, but must have {}", name, entries.size(), count);
  return constant_vector(node, entries);
}

/// An attribute with `count` rows that are as long as those of `samples`.
Value rows_attr(const OnnxNode& node, std::string_view name, int64_t count, Value samples) {
  const auto entries = node.attr<Floats>(name);
  if (std::ssize(entries) % count != 0) {
    refuse("{} has {} entries, which do not make {} rows", name, entries.size(), count);
  }
  const int64_t features = std::ssize(entries) / count;
  node.graph().require(eq(samples.dim(1), features),
                       fmt::format("the input has {{}} features, but {} is for {{}}", name),
                       {samples.dim(1), features});
  return node.graph().constant(vector_of(DType::float32, entries).reshaped({count, features}));
}

Value linear_scores(const OnnxNode& node, Value samples, int64_t count) {
  return matmul(samples, swap_axes(rows_attr(node, "coefficients", count, samples), 0, 1));
}

Value plus_intercepts(const OnnxNode& node, Value scores, int64_t count) {
  return node.attr("intercepts", Floats()).empty() ? scores : scores + vector_attr(node, "intercepts", count);
}

/// Two columns from the score of the second class. ONNX Runtime takes no softmax of a single score.
Value binary_scores(Value second, PostTransform transform) {
  if (transform == PostTransform::logistic) return sigmoid(both_classes(-second, second));
  const Value both = both_classes(1 - second, second);
  return transform == PostTransform::probit ? transformed(both, transform) : both;
}

Value linear_regressor(OnnxNode& node) {
  const int64_t targets = count_attr(node, "targets", 1);
  const Value scores =
      plus_intercepts(node, linear_scores(node, as_samples(node.input(0)), targets), targets);
  return transformed(scores, post_transform_attr(node));
}

Data linear_classifier(GeneralNode& node) {
  node.ignore<int64_t>("multi_class");  // it says how the model was trained
  const Tensor labels = class_labels(node, "classlabels_ints");
  const bool has_one_score = labels.size() == 2 && node.attr("intercepts", Floats()).size() == 1;
  const int64_t count = has_one_score ? 1 : labels.size();
  const Value samples = as_samples(node.tensor_datum(0).numbers());
  const Value scores = plus_intercepts(node, linear_scores(node, samples, count), count);
  const PostTransform transform = post_transform_attr(node);
  if (has_one_score) {
    return {labelled(node, labels, squeeze(scores > 0, {1})), Datum::of(binary_scores(scores, transform))};
  }
  return {labelled(node, labels, best_columns(scores)), Datum::of(transformed(scores, transform))};
}

SvmKernel kernel_attrs(const OnnxNode& node) {
  const auto kind = choice_attr<SvmKernel::Kind>(node, "kernel_type", {"LINEAR", "POLY", "RBF", "SIGMOID"});
  const Floats parameters = node.attr("kernel_params", Floats());
  if (parameters.empty()) return {kind};
  if (parameters.size() != 3) refuse("kernel_params has {} entries, but must have 3", parameters.size());
  return {.kind = kind, .gamma = parameters[0], .offset = parameters[1], .degree = parameters[2]};
}

/// Without support vectors, an SVM is a linear model with one intercept for all of its scores.
Value linear_svm_scores(const OnnxNode& node, Value samples, int64_t count) {
  node.ignore<Floats>("support_vectors");
  const Floats rho = node.attr("rho", Floats());
  if (rho.empty()) refuse("it has no rho");
  return linear_scores(node, samples, count) + rho[0];
}

Value svm_regressor(OnnxNode& node) {
  const Value samples = as_samples(node.input(0));
  const SvmKernel kernel = kernel_attrs(node);
  Value scores;
  if (const std::optional<int64_t> count = find_count(node, "n_supports")) {
    const Value values = kernel_values(samples, rows_attr(node, "support_vectors", *count, samples), kernel);
    scores = matmul(values, unsqueeze(vector_attr(node, "coefficients", *count), {1}));
    scores = scores + vector_attr(node, "rho", 1);
  } else {
    scores = linear_svm_scores(node, samples, 1);
  }
  if (node.attr("one_class", 0) != 0) scores = 2 * cast(DType::float32, scores > 0) - 1;
  return transformed(scores, post_transform_attr(node));
}

struct Classified {
  Value classes;
  Value scores;
};

Classified by_linear_svm(const OnnxNode& node, Value samples, int64_t classes, bool has_probabilities) {
  const Value scores = linear_svm_scores(node, samples, classes);
  Value best = best_columns(scores);
  if (classes == 2 && !has_probabilities) {
    // In ONNX Runtime, a best score that is high enough is for the second class, whichever column has it.
    const bool is_one_sided =
        std::ranges::all_of(node.attr<Floats>("coefficients"), [](float c) { return c >= 0; });
    const Value top = squeeze(reduce(Op::max, scores, {1}), {1});
    best = where(is_one_sided ? top >= 0.5F : top > 0, 1, best);
  }
  return {best, transformed(scores, post_transform_attr(node))};
}

Classified by_pairs(const OnnxNode& node, Value samples, const SvmKernel& kernel,
                    const Ints& vectors_per_class, bool has_probabilities) {
  const int64_t classes = std::ssize(vectors_per_class);
  const int64_t pairs = pair_count(classes);
  const int64_t vectors = std::accumulate(vectors_per_class.begin(), vectors_per_class.end(), int64_t{0});
  const Value values = kernel_values(samples, rows_attr(node, "support_vectors", vectors, samples), kernel);
  const Value coefficients =
      reshape(vector_attr(node, "coefficients", (classes - 1) * vectors), {classes - 1, vectors});
  const Value intercepts = vector_attr(node, "rho", pairs);
  const Value decisions = pairwise_decisions(values, coefficients, vectors_per_class) + intercepts;
  const Value best = best_columns(votes(decisions, classes));

  const PostTransform transform = post_transform_attr(node);
  if (has_probabilities) {
    const Value slopes = vector_attr(node, "prob_a", pairs);
    const Value pairwise = sigmoid(-(decisions * slopes + vector_attr(node, "prob_b", pairs)));
    return {best, transformed(coupled_probabilities(pairwise, classes), transform)};
  }
  if (classes > 2) return {best, transformed(decisions, transform)};
  if (transform == PostTransform::none) return {best, both_classes(-decisions, decisions)};
  return {best, binary_scores(decisions, transform)};
}

Data svm_classifier(GeneralNode& node) {
  const Value samples = as_samples(node.tensor_datum(0).numbers());
  const Tensor labels = class_labels(node, "classlabels_ints");
  const SvmKernel kernel = kernel_attrs(node);
  const size_t slopes = node.attr("prob_a", Floats()).size();
  if (const size_t offsets = node.attr("prob_b", Floats()).size(); slopes != offsets) {
    refuse("prob_a has {} entries, but prob_b has {}", slopes, offsets);
  }
  const Ints counts = node.attr("vectors_per_class", Ints());
  if (std::ranges::any_of(counts, [](int64_t count) { return count < 0 || count > INT32_MAX; })) {
    refuse("vectors_per_class must be from 0 to {}", INT32_MAX);
  }
  const bool is_linear = std::ranges::count(counts, 0) == std::ssize(counts);
  if (!is_linear && std::ssize(counts) != labels.size()) {
    refuse("it has {}, but vectors_per_class has {} entries", counted(labels.size(), "label"), counts.size());
  }
  if (!is_linear && labels.size() < 2) refuse("it has only one class");
  const auto [classes, scores] = is_linear ? by_linear_svm(node, samples, labels.size(), slopes != 0)
                                           : by_pairs(node, samples, kernel, counts, slopes != 0);
  return {labelled(node, labels, classes), Datum::of(scores)};
}

Value cdist(OnnxNode& node) {
  const Value squares = squared_distances(float_input(node, 0), float_input(node, 1));
  return choice_index(node, "metric", {"sqeuclidean", "euclidean"}) == 0 ? squares : sqrt(squares);
}

constexpr auto operators = std::to_array<Operator>({
    {"ai.onnx.ml.LinearClassifier", linear_classifier},
    {"ai.onnx.ml.LinearRegressor", linear_regressor},
    {"ai.onnx.ml.SVMClassifier", svm_classifier},
    {"ai.onnx.ml.SVMRegressor", svm_regressor},
    {"com.microsoft.CDist", cdist},
});

}  // namespace

OperatorFamily linear_model_operators() { return {"Linear models and kernel methods", operators}; }

}  // namespace ingot
