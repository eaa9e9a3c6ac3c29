// The two forms of a sequence whose length only the run knows: ragged, and mixed. Both are all the elements
// in a row, and a table of shapes. So a ragged sequence is a mixed one as it stands.
#pragma once

#include "compiler/frontends/onnx/values/datum.hpp"

namespace ingot {

inline bool is_packed(Datum::Kind kind) { return kind == Datum::Kind::ragged || kind == Datum::Kind::mixed; }

/// The sequence `form`, packed so that it also holds those of `other`. It is ragged if they have one rank.
Form packed_form(Form form, const Form& other);

/// A sequence, or nothing, as the two parts of a packed `form` that holds it.
Values packed_parts(Builder& graph, const Datum& datum, const Form& form);

/// A table of shapes, filled up with -1 to a `width` that is no less than its own.
Value widened(Value shapes, Expr width);

}  // namespace ingot
