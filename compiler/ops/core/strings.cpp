#include "compiler/ops/core/strings.hpp"

#include <ingot/library.h>
#include <re2/re2.h>

#include <algorithm>
#include <memory>

#include "compiler/ir/graph/external_function.hpp"
#include "compiler/ops/core/basics.hpp"
#include "compiler/support/narrow_types.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

/// The attributes and hooks of a function that takes `patterns`. Refuses one that is malformed.
ExternalFunction with_patterns(const std::vector<std::string>& patterns) {
  constexpr size_t most_patterns = 1024;  // the library recurses along them
  if (patterns.size() > most_patterns) {
    refuse("it has {} patterns, and the limit is {}", patterns.size(), most_patterns);
  }
  ExternalFunction function{.create = INGOT_TEXT_PREFIX "compile_patterns",
                            .destroy = INGOT_TEXT_PREFIX "release_patterns",
                            .belongs_to_model = true};
  for (const std::string& pattern : patterns) {
    if (const RE2 compiled(pattern, RE2::Quiet); !compiled.ok()) {
      throw Error(fmt::format("the pattern {} is not valid: {}", in_quotes(pattern), compiled.error()),
                  "patterns have RE2's syntax, which has no lookaround and no backreferences");
    }
    function.attributes.emplace_back("pattern", pattern);
  }
  return function;
}

Values call(const std::string& name, const Values& inputs, const std::vector<TensorType>& results,
            ExternalFunction function = {}) {
  Builder& graph = inputs.front().builder();
  Values outputs;
  for (const TensorType& type : results) outputs.push_back(graph.variable(type));
  function.name = INGOT_TEXT_PREFIX + name;
  function.is_handle.assign(inputs.size() + outputs.size(), false);
  graph.add_step(primitive::External{std::make_shared<ExternalFunction>(std::move(function))}, inputs,
                 outputs);
  return outputs;
}

/// runtime/text/pieces.hpp has the two calls.
Pieces cut_by(const std::string& name, Value strings, const ExternalFunction& function = {}) {
  const TensorType for_each{DType::int64, strings.shape()};
  const Values cut = call(name, {strings}, {for_each, for_each, {DType::int64, {}}}, function);
  Shape shape = strings.shape();
  shape.push_back(max(sizes_in(cut[2])[0], 0));
  return {call("list_pieces", {cut[0]}, {{DType::int64, shape}})[0], cut[1]};
}

Value code_points(Builder& graph, const std::u32string& characters) {
  const Tensor codes(DType::int32, {std::ssize(characters)});
  std::ranges::copy(characters, codes.elements<int32_t>().begin());
  return graph.constant(codes);
}

/// The library knows only the widest type of each kind.
DType widest(DType dtype) {
  if (is_real(dtype)) return DType::float64;
  return dtype == DType::uint64 ? dtype : DType::int64;
}

}  // namespace

Value spell_numbers(Value x) {
  const DType wide = widest(x.dtype());
  return call(fmt::format("spell_{}", name_of(wide)), {cast(wide, x)}, {{DType::int64, x.shape()}})[0];
}

Value spell_decimals(Value x) {
  return call("spell_decimals", {cast(DType::float32, x)}, {{DType::int64, x.shape()}})[0];
}

Value parse_numbers(Value strings, DType dtype) {
  const DType wide = widest(dtype);
  const Value numbers = call(fmt::format("parse_{}", name_of(wide)), {strings}, {{wide, strings.shape()}})[0];
  // ONNX Runtime rounds to float32 on the way to anything narrower.
  return is_float(wide) && dtype != wide ? cast(DType::float32, numbers) : numbers;
}

Value hash_strings(Value strings, uint32_t seed) {
  return call("murmur_hash", {strings}, {{DType::uint32, strings.shape()}},
              {.attributes = {{"seed", int64_t{seed}}}})[0];
}

Value concat_strings(Value heads, Value tails) {
  const Shape shape = broadcast_shapes(heads.builder(), {heads.shape(), tails.shape()});
  return call("concat", {broadcast_to(heads, shape), broadcast_to(tails, shape)}, {{DType::int64, shape}})[0];
}

Value map_characters(Value strings, const CharacterMap& map) {
  Builder& graph = strings.builder();
  return call("map_characters", {strings, code_points(graph, map.from), code_points(graph, map.to)},
              {strings.type()})[0];
}

Value full_matches(Value strings, const std::string& pattern) {
  return call("full_match", {strings}, {{DType::boolean, strings.shape()}}, with_patterns({pattern}))[0];
}

Pieces split_strings(Value strings, const std::string& delimiter, int64_t most_splits) {
  return cut_by("cut_at_delimiters", strings,
                {.attributes = {{"delimiter", delimiter}, {"most_splits", most_splits}}});
}

Pieces characters_of(Value strings) { return cut_by("cut_into_characters", strings); }

Pieces tokens_of(Value strings, const Tokenization& how) {
  ExternalFunction function = with_patterns(how.patterns);
  function.attributes.emplace_back("separates", int64_t{how.separates});
  function.attributes.emplace_back("least_characters", how.least_characters);
  return cut_by("cut_into_tokens", strings, function);
}

}  // namespace ingot
