// The two forms of a sequence whose length only the run knows: ragged, and mixed. Both are all the elements
// in a row, and a table of shapes. So a ragged sequence is a mixed one as it stands.
//
// Unless all tensors have one fixed shape, a third part has the offsets at which they start, and the last
// ends. These count from the first of them, which need not be 0, so dropping the first tensor changes none.
#pragma once

#include "compiler/frontends/onnx/values/datum.hpp"

namespace ingot {

inline bool is_packed(Datum::Kind kind) { return kind == Datum::Kind::ragged || kind == Datum::Kind::mixed; }

/// The sequence `form`, packed so that it also holds those of `other`. It is ragged if they have one rank.
Form packed_form(Form form, const Form& other);

/// A sequence, or nothing, as the parts of a packed `form` that holds it.
Values packed_parts(Builder& graph, const Datum& datum, const Form& form);

/// How many parts a sequence of a packed `form` has.
size_t packed_part_count(const Form& form);

/// A packed sequence of two parts, with its offsets if it needs them.
Datum with_offsets(Datum sequence);

/// A table of shapes, filled up with -1 to a `width` that is no less than its own.
Value widened(Value shapes, Expr width);

}  // namespace ingot
