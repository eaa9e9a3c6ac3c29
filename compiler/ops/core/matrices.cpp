#include "compiler/ops/core/matrices.hpp"

#include <algorithm>

#include "compiler/ops/core/basics.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

/// A character for each axis: its letter, or for one under an ellipsis, its distance from the ellipsis's end.
using Labels = std::string;

constexpr std::string_view ellipsis = "...";

bool is_letter(char label) { return (label >= 'a' && label <= 'z') || (label >= 'A' && label <= 'Z'); }
bool has(const Labels& labels, char label) { return labels.find(label) != Labels::npos; }

Labels also_in(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](char label) { return !has(others, label); });
  return labels;
}

Labels not_in(Labels labels, const Labels& others) {
  std::erase_if(labels, [&](char label) { return has(others, label); });
  return labels;
}

Labels distinct(const Labels& labels) {
  Labels result;
  for (const char label : labels) {
    if (!has(result, label)) result += label;
  }
  return result;
}

struct Term {
  Value value;
  Labels labels;

  [[nodiscard]] std::vector<int64_t> axes_of(const Labels& wanted) const {
    std::vector<int64_t> axes;
    for (const char label : wanted) axes.push_back(static_cast<int64_t>(labels.find(label)));
    return axes;
  }
  [[nodiscard]] Shape sizes_of(const Labels& wanted) const {
    return permuted(value.shape(), axes_of(wanted));
  }
  [[nodiscard]] Value arranged(const Labels& order) const { return transpose(value, axes_of(order)); }
};

/// The labels that `text` spells, if an ellipsis in it stands for `hidden` axes.
Labels labels_of(std::string_view text, int64_t hidden) {
  Labels labels(text);
  const size_t dots = labels.find(ellipsis);
  if (dots != Labels::npos) labels.erase(dots, ellipsis.size());
  if (!std::ranges::all_of(labels, is_letter)) {
    refuse("the term {} is not letters and one ellipsis at most", in_quotes(text));
  }
  for (char distance = 1; dots != Labels::npos && distance <= hidden; ++distance) {
    labels.insert(dots, 1, distance);
  }
  return labels;
}

std::vector<Term> input_terms(std::string_view text, const Values& operands) {
  const size_t count = std::ranges::count(text, ',') + 1;
  if (count != operands.size()) {
    refuse("the equation has {} for {}", counted(count, "term"), counted(operands.size(), "input"));
  }
  std::vector<Term> terms;
  for (const Value x : operands) {
    const std::string_view term = text.substr(0, text.find(','));
    text.remove_prefix(std::min(term.size() + 1, text.size()));
    terms.push_back({x, labels_of(term, x.rank() - std::ranges::count_if(term, is_letter))});
    if (std::ssize(terms.back().labels) != x.rank()) {
      refuse("the term {} does not fit rank {}", in_quotes(term), x.rank());
    }
  }
  return terms;
}

/// The ellipsis, and then the letters that occur once, in order.
std::string implicit_output(Labels inputs) {
  std::ranges::sort(inputs);
  std::string output(ellipsis);
  for (const char label : inputs) {
    if (is_letter(label) && std::ranges::count(inputs, label) == 1) output += label;
  }
  return output;
}

/// Takes the diagonal wherever a label repeats.
Term diagonal_of(const Term& term) {
  Term result{.labels = distinct(term.labels)};
  if (result.labels == term.labels) return term;
  Builder& graph = term.value.builder();
  const Shape first_sizes = term.sizes_of(term.labels);
  for (int64_t axis = 0; axis < term.value.rank(); ++axis) {
    graph.require_equal(first_sizes[axis], term.value.dim(axis), "the sizes along a diagonal");
  }
  result.value = compute(graph, term.sizes_of(result.labels), [&](const Exprs& i) {
    return term.value(permuted(i, result.axes_of(term.labels)));
  });
  return result;
}

Term summed_down_to(const Term& term, const Labels& kept) {
  const std::vector<int64_t> axes = term.axes_of(not_in(term.labels, kept));
  return {squeeze(reduce(Op::add, term.value, axes), axes), also_in(term.labels, kept)};
}

/// The product of two terms, summed over all labels but the `kept`.
Term contracted(Term a, Term b, const Labels& kept) {
  a = summed_down_to(a, kept + b.labels);
  b = summed_down_to(b, kept + a.labels);
  const Labels batch = also_in(also_in(a.labels, b.labels), kept);
  const Labels inner = not_in(a.labels, kept);
  const Labels rows = not_in(a.labels, b.labels);
  const Labels columns = not_in(b.labels, a.labels);

  const Shape depth = broadcast_shapes(a.value.builder(), {a.sizes_of(inner), b.sizes_of(inner)});
  const auto matrices = [&](const Term& term, const Labels& order, const Shape& height, const Shape& width) {
    const Shape stack = term.sizes_of(batch);
    const Value full =
        broadcast_to(term.arranged(batch + order), concatenated(concatenated(stack, height), width));
    return reshape(full, concatenated(stack, {element_count(height), element_count(width)}));
  };
  const Value left = matrices(a, rows + inner, a.sizes_of(rows), depth);
  const Value right = matrices(b, inner + columns, depth, b.sizes_of(columns));
  const Value product = inner.empty() ? left * right : matmul(left, right);
  const Shape stack = part_of(product.shape(), 0, batch.size());
  return {reshape(product, concatenated(concatenated(stack, a.sizes_of(rows)), b.sizes_of(columns))),
          batch + rows + columns};
}

}  // namespace

Value einsum(std::string_view equation, const Values& operands) {
  std::string text(equation);
  std::erase(text, ' ');
  const size_t arrow = text.find("->");
  const std::vector<Term> terms = input_terms(text.substr(0, arrow), operands);
  const auto labels_from = [&](size_t first) {
    Labels labels;
    for (size_t i = first; i < terms.size(); ++i) labels += terms[i].labels;
    return labels;
  };
  const Labels all = labels_from(0);
  const int64_t hidden = std::ranges::count_if(distinct(all), std::not_fn(is_letter));
  const Labels output =
      labels_of(arrow == std::string::npos ? implicit_output(all) : text.substr(arrow + 2), hidden);
  if (distinct(also_in(output, all)) != output) {
    refuse("the output of {} repeats a letter, or has one that no input has", in_quotes(equation));
  }

  Term result = diagonal_of(terms[0]);
  for (size_t i = 1; i < terms.size(); ++i) {
    result = contracted(result, diagonal_of(terms[i]), output + labels_from(i + 1));
  }
  return summed_down_to(result, output).arranged(output);
}

Value grouped_matmul(Value rows, Value weights, Value groups, Value biases) {
  expect_rank(rows, 2, "the input");
  expect_rank(expect_type(weights, rows.dtype(), "the weights"), 3, "the weights");
  require_shape(groups, {rows.dim(0), any_size}, "the group indices");
  const Expr depth =
      rows.builder().require_equal(rows.dim(1), weights.dim(1), "the inner sizes of a matrix product");
  if (biases.defined()) {
    require_shape(expect_type(biases, rows.dtype(), "the bias"), {weights.dim(0), weights.dim(2)},
                  "the bias");
  }
  return compute(rows.builder(), {groups.dim(0), groups.dim(1), weights.dim(2)}, [&](const Exprs& i) {
    const Expr group = cast(DType::index, groups(i[0], i[1]));
    Expr y = sum(depth, [&](Expr k) { return rows(i[0], k) * weights(group, k, i[2]); });
    if (biases.defined()) y = y + biases(group, i[2]);
    return guarded(group >= 0 && group < weights.dim(0), y, "a group index is out of range");
  });
}

}  // namespace ingot
