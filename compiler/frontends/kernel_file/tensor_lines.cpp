#include "compiler/frontends/kernel_file/tensor_lines.hpp"

#include <algorithm>

#include "compiler/ir/expr/print.hpp"
#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ir/loop/text/parse_expression.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

DType working_type(DType stored) { return is_half(stored) ? DType::float32 : stored; }

/// `index` at a corner of its counters' ranges where it is surely outside `size`, if there is one.
std::optional<Expr> value_out_of_range(Expr index, Expr size, int budget = 6) {
  if ((index < 0 || index >= size) == true) return index;
  Expr first;
  for_each(Op::counter, index, [&](Expr candidate) { first = first.defined() ? first : candidate; });
  if (!first.defined() || budget == 0 || index->contains(Op::reduce) || !is_size_formula(first[0]) ||
      first[0]->bounds.high <= 0)
    return std::nullopt;
  const auto at_start = value_out_of_range(substitute(index, first, 0), size, budget - 1);
  return at_start ? at_start : value_out_of_range(substitute(index, first, first[0] - 1), size, budget - 1);
}

/// The simplifier takes it that indices never overflow. Where a user's might, the test is one that it leaves
/// alone.
Expr is_in_range(Expr index, Expr size) {
  bool may_overflow = false;
  for (const Op op : {Op::add, Op::mul}) {
    for_each(op, index, [&](Expr part) {
      const bool is_unbounded = part->bounds.low == INT64_MIN || part->bounds.high == INT64_MAX;
      may_overflow = may_overflow || (part.dtype() == DType::index && is_unbounded && !is_size_formula(part));
    });
  }
  return may_overflow ? cast(DType::uint64, index) < cast(DType::uint64, size) : index >= 0 && index < size;
}

class LineParser {
 public:
  LineParser(Tokens& tokens, const Signature& signature)
      : tokens_(tokens), signature_(signature), declared_(signature.declared) {
    signature.require_plain_tensors();
    declared_.is_tensor_expression = true;
    for (const Signature::Tensor& input : signature.inputs) declare(input.name, input.type);
  }

  TensorLines parse() {
    TensorLines lines;
    while (tokens_.peek(1).is("[") || !(tokens_.peek().is("}") || tokens_.peek().is("schedule"))) {
      lines.push_back(line());
      declare(lines.back().name, lines.back().type);
      tokens_.expect("\n");
    }
    for (const Signature::Tensor& output : signature_.outputs) {
      if (!declared_.arrays.contains(output.name.text)) output.name.fail("no line computes this output");
    }
    return lines;
  }

 private:
  void declare(const Token& name, const TensorType& type) {
    declared_.arrays[name.text] = [this, tensor = tensors_++, type](const Subscript& at) {
      if (at.indices.size() != type.shape.size()) {
        at.name.fail(fmt::format("{} has rank {}, but is given {} indices", in_quotes(at.name.text),
                                 type.shape.size(), at.indices.size()));
      }
      return at.name.blamed([&] { return guarded_read(at, tensor, type); });
    };
  }

  [[nodiscard]] Expr guarded_read(const Subscript& at, int64_t tensor, const TensorType& type) const {
    Expr is_valid = true;
    for (size_t axis = 0; axis < type.shape.size(); ++axis) {
      const Expr index = at.indices[axis];
      const auto overrun =
          at.is_conditional || is_empty_ == true ? std::nullopt : value_out_of_range(index, type.shape[axis]);
      if (overrun)
        at.name.fail(fmt::format("the index of {} on axis {} reaches {}, but its size is {}",
                                 in_quotes(at.name.text), axis, to_text(*overrun),
                                 to_text(type.shape[axis])));
      is_valid = is_valid && is_in_range(index, type.shape[axis]);
    }
    const Expr value = cast(working_type(type.dtype), element(tensor, type.dtype, at.indices));
    // A sum may become a node of its own, which runs even if the line has no elements.
    return check(is_valid || is_empty_, when(is_valid, value, 0),
                 fmt::format("{}: an index of {} is out of range", at.name.place(), in_quotes(at.name.text)));
  }

  /// "y[i, j] = ..." for an output, and "t[i in n, j in m] = ..." for a tensor in between.
  TensorLine line() {
    TensorLine line{tokens_.take_name()};
    declared_.require_new(line.name);
    const auto output = std::ranges::find(signature_.outputs, line.name.text,
                                          [](const auto& tensor) { return tensor.name.text; });
    if (output != signature_.outputs.end()) {
      line.output = output - signature_.outputs.begin();
      line.type = output->type;
    }
    Declarations inner = declared_;
    tokens_.expect("[");
    read_counters(line, inner);
    tokens_.expect("]");
    tokens_.expect("=");
    line.element_start = tokens_.position();
    is_empty_ = false;
    for (const Expr size : line.type.shape) is_empty_ = is_empty_ || eq(size, 0);
    line.element = parse_expression(
        tokens_, inner, line.output ? std::optional(working_type(line.type.dtype)) : std::nullopt);
    if (!line.output)
      line.type.dtype = line.element.dtype() == DType::index ? DType::int64 : line.element.dtype();
    line.element = cast(line.type.dtype, line.element);
    return line;
  }

  /// Gives the line its counters and, if it is no output, its shape.
  void read_counters(TensorLine& line, Declarations& inner) {
    Shape& shape = line.type.shape;
    const auto add_counter = [&](const Token& token, const std::string& name) {
      if (line.counters.size() == shape.size())
        token.fail(fmt::format("{} has rank {}", in_quotes(line.name.text), shape.size()));
      return line.counters.emplace_back(counter(name, shape[line.counters.size()]));
    };
    for (bool has_more = !tokens_.peek().is("]"); has_more; has_more = tokens_.accept(",")) {
      const Token& name = tokens_.take_name();
      inner.require_new(name);
      line.indices.push_back(name.text);
      if (!line.output) shape = concatenated(shape, extents_of(name));
      if (!name.is_list_name()) {
        inner.names[name.text] = add_counter(name, name.text);
        continue;
      }
      size_t later = 0;
      while (line.output && tokens_.peek(2 * later).is(",")) ++later;
      Exprs& list = inner.lists[name.text];
      while (line.counters.size() + later < shape.size())
        list.push_back(add_counter(name, name.list_entry(list.size())));
    }
    if (line.counters.size() != shape.size())
      line.name.fail(fmt::format("{} has rank {}", in_quotes(line.name.text), shape.size()));
  }

  Shape extents_of(const Token& name) {
    if (!tokens_.accept("in"))
      name.fail(
          fmt::format("this tensor is no output, so its indices need extents, as in \"{} in n\"", name.text));
    const Token& start = tokens_.peek();
    if (name.is_list_name() && !declared_.lists.contains(start.text)) start.fail_expecting("a list of sizes");
    Shape extents = name.is_list_name() ? declared_.lists.at(tokens_.take().text)
                                        : Shape{parse_index(tokens_, signature_.declared)};
    for (Expr& extent : extents) {
      if (!is_size_formula(extent)) start.fail("expected a formula of sizes");
      extent = start.blamed([&] { return signature_.graph.dimension(extent); });
    }
    return extents;
  }

  Tokens& tokens_;
  const Signature& signature_;
  Declarations declared_;
  int64_t tensors_ = 0;
  Expr is_empty_;  ///< whether the line that is being read has no elements
};

}  // namespace

TensorLines parse_tensor_lines(Tokens& tokens, const Signature& signature) {
  return LineParser(tokens, signature).parse();
}

}  // namespace ingot
