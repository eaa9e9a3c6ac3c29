// Tensors whose rank depends on the run. Operators never see one: the importer forks at a node that reads it,
// into a branch for each of its cases (graph/fork.hpp).
//
// Where paths meet, such a tensor is two values: its elements, with axes of 1 in front up to its highest
// rank, and an empty tensor of shape [rank, 0]. So the rank travels as any size does, and no kernel computes
// it.
#pragma once

#include "compiler/frontends/onnx/values/datum.hpp"

namespace ingot {

/// The tensor without the axes that are 1 in this run.
Datum without_ones(const Datum& tensor);

/// A plain tensor as one of any rank, which may meet others of other ranks. Any other datum stays as it is.
Datum of_any_rank(Datum datum);
/// Without the cases that cannot hold here, and a plain tensor if only one is left.
Datum narrowed(Datum datum);
/// Fails the run if its rank is another.
Value at_highest_rank(const Datum& datum);

/// The form of any rank that holds the tensors of both.
Form with_ranks_of(Form form, const Form& other);
/// The two values of a tensor, or of nothing, in such a form; and back.
Values any_rank_parts(Builder& graph, const Datum& datum, const Form& form);
Datum any_rank_from(const Values& parts, const Form& form);
/// The same, for parts that a loop has stacked along a new first axis.
Datum any_rank_from_stacks(const Values& stacks, const Form& form);

}  // namespace ingot
