// Operators that read or make maps.
#include "compiler/ops/ml/maps.hpp"

#include <array>
#include <string>
#include <vector>

#include "compiler/frontends/onnx/operators/classical.hpp"
#include "compiler/frontends/onnx/operators/operands.hpp"
#include "compiler/frontends/onnx/values/strings.hpp"
#include "compiler/ops/core/strings.hpp"

namespace ingot {
namespace {

Map entries_of(const Datum& datum) {
  if (datum.kind != Datum::Kind::map) refuse("the input must be a map");
  return {.keys = datum.parts[1], .values = datum.parts[0]};
}

Data dict_vectorizer(GeneralNode& node) {
  const Datum x = node.datum(0);
  const Map entries = entries_of(x);
  const Tensor vocabulary =
      keys_like(node, x.key_coding, strings_or_integers(node, "string_vocabulary", "int64_vocabulary"),
                "vocabulary's keys");
  return {Datum::of(as_rows(values_for(entries, vocabulary.elements<int64_t>())), x.coding)};
}

Value converted_values(const Datum& x, DType to) {
  const Value values = x.parts[0];
  if (to == DType::string) return x.holds_strings() ? values : spell_decimals(values);
  return cast(to, x.holds_strings() ? parse_numbers(values, to) : values);
}

Data cast_map(GeneralNode& node) {
  const Datum x = node.datum(0);
  Map entries = entries_of(x);
  if (x.key_coding) refuse("the keys must be int64, not strings");
  constexpr std::array types{DType::float32, DType::string, DType::int64};
  const DType to = types[choice_index(node, "cast_to", {"TO_FLOAT", "TO_STRING", "TO_INT64"})];
  const Coding coding = to == DType::string ? to : Coding();
  entries.values = converted_values(x, to);

  const int64_t count = node.attr("max_map", 1);
  if (choice_index(node, "map_form", {"DENSE", "SPARSE"}) == 0) {
    return {Datum::of(as_rows(sorted_values(entries)), coding)};
  }
  if (count < 1 || count > INT32_MAX) refuse("max_map must be from 1 to {}, not {}", INT32_MAX, count);
  const Tensor zero = vector_of(DType::string, std::vector<std::string>{"0.f"});  // as ONNX Runtime spells it
  const int64_t fill = coding ? node.strings().numbered(zero).integer_at(0) : 0;
  return {Datum::of(as_rows(values_below(entries, count, fill)), coding)};
}

Data zip_map(GeneralNode& node) {
  const Tensor labels = class_labels(node, "classlabels_int64s");
  const Value scores = as_rows(expect_type(node.tensor_datum(0).numbers(), DType::float32, "the input"));
  node.graph().require(eq(scores.dim(1), labels.size()), "it has {} keys, but the input has {} columns",
                       {labels.size(), scores.dim(1)});
  Datum maps = Datum::of(reshape(scores, {scores.dim(0), labels.size()}));
  for (int64_t column = 0; column < labels.size(); ++column) {
    if (labels.dtype() == DType::string) {
      maps.keys.emplace_back(labels.elements<std::string>()[column]);
    } else {
      maps.keys.emplace_back(labels.integer_at(column));
    }
  }
  return {maps};
}

constexpr auto operators = std::to_array<Operator>({
    {"ai.onnx.ml.CastMap", cast_map},
    {"ai.onnx.ml.DictVectorizer", dict_vectorizer},
    {"ai.onnx.ml.ZipMap", zip_map},
});

}  // namespace

OperatorFamily map_operators() { return {"Maps", operators}; }

}  // namespace ingot
