// What a name in an ONNX graph stands for. The graph IR has only tensors of numbers, so sequences, maps,
// optionals and strings are made of those here, and no later stage knows of them.
#pragma once

#include <ingot/interface.hpp>
#include <optional>
#include <vector>

#include "compiler/ir/graph/builder.hpp"

namespace ingot {

using Keys = std::vector<runtime::Declaration::Key>;

struct Datum {
  enum class Kind : uint8_t {
    none,      ///< An input that is left out, or an optional that is known to be empty.
    tensor,    ///< The one part.
    any_rank,  ///< A tensor whose rank only the run knows. The one part has its elements, in any shape.
    list,      ///< A sequence of known length, with a part for each tensor.
    ragged,    ///< Any sequence of one rank. Its parts are those of packed_sequences.hpp.
    mixed,     ///< Any sequence at all. It is as if ragged, but -1 fills the rows of shapes that are shorter.
    map,       ///< An input of the model. Its parts are two vectors: the values, and the keys.
  };
  /// Stands in `sizes` for one that is not a constant, or not the same in all tensors.
  static constexpr int64_t any_size = -1;

  /// A shape that a tensor of any rank has if the condition holds. One of them always does.
  struct Case {
    Expr condition;
    Shape shape;
  };

  Kind kind = Kind::none;
  Values parts;
  Coding coding;
  std::vector<int64_t> sizes;  ///< of the tensors of a ragged sequence
  Value is_present;            ///< a bool scalar, for an optional that only the run can tell about
  std::vector<Case> cases;     ///< of a tensor of any rank, by rising rank
  /// Of a mixed sequence: `sizes` for each rank that it is known or declared to hold. It may hold others.
  std::vector<std::vector<int64_t>> likely_sizes;
  Coding key_coding;  ///< of a map
  /// A matrix that has these stands for a sequence of maps: one for each row, with a key for each column.
  Keys keys;

  static Datum of(Value tensor, Coding coding = {}) { return {Kind::tensor, {tensor}, coding}; }

  [[nodiscard]] bool holds_strings() const { return coding == DType::string; }
  [[nodiscard]] bool is_sequence() const {
    return kind == Kind::list || kind == Kind::ragged || kind == Kind::mixed;
  }

  /// Each of these fails, now or at run time, if there is nothing or something else. `tensor` takes one of
  /// any rank to have its highest.
  [[nodiscard]] Datum content() const;
  [[nodiscard]] Datum sequence() const;
  [[nodiscard]] Value tensor() const;
  [[nodiscard]] Value numbers() const;
  /// Of a tensor, as the model knows it.
  [[nodiscard]] DType element_type() const { return coding.value_or(tensor().dtype()); }
};

using Data = std::vector<Datum>;

/// How a datum is laid out in values. Where paths meet, all must have the same form.
struct Form {
  Datum::Kind kind = Datum::Kind::none;
  DType dtype = DType::float32;
  Coding coding;
  bool may_be_empty = true;
  std::vector<std::vector<int64_t>> shapes;  ///< of each part or case, or `sizes` if ragged
  Keys keys;

  /// Nothing, and an empty list, take the type of what they meet.
  [[nodiscard]] bool has_type() const { return !shapes.empty() || kind == Datum::Kind::mixed; }
  friend bool operator==(const Form&, const Form&) = default;
};

using Forms = std::vector<Form>;

Form form_of(const Datum& datum);

/// The plainest form that holds both, which is `a` if that will do. Gives nothing if the ranks are in the
/// way, and refuses anything else that is.
std::optional<Form> common_form(const Form& a, const Form& b);

/// Each datum in a form that holds it, as one list of values; and back.
Values to_values(Builder& graph, const Data& data, const Forms& forms);
Data from_values(const Values& values, const Forms& forms);

/// A sequence in the ragged form, or the mixed one if its ranks may differ. It may not be an empty list.
Datum ragged(const Datum& sequence);

}  // namespace ingot
