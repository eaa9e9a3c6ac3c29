#include "compiler/ir/graph/builder.hpp"

#include <algorithm>

#include "compiler/ir/expr/print.hpp"
#include "compiler/ir/graph/definition.hpp"
#include "compiler/support/error.hpp"

namespace ingot {
namespace {

constexpr int64_t most_tracked_elements = 64;
constexpr int64_t most_folded_elements = 1 << 16;  // larger ones wait for the pass, which frees as it goes
constexpr int deepest_size_formula = 24;

std::vector<ValueId> ids_of(const Values& values) {
  std::vector<ValueId> ids;
  for (const Value value : values) ids.push_back(value.id());
  return ids;
}

/// Makes elements refer to positions in `inputs` instead of to values, and adds the values that it lacks.
Rewriter numbering_inputs(std::vector<ValueId>& inputs) {
  std::unordered_map<ValueId, int64_t> slots;
  for (size_t slot = 0; slot < inputs.size(); ++slot) slots.try_emplace(inputs[slot], slot);
  return replacing(Op::element, [&inputs, slots](Expr read) mutable {
    const auto [slot, is_new] = slots.try_emplace(read->payload.integer, inputs.size());
    if (is_new) inputs.push_back(read->payload.integer);
    return element(slot->second, read.dtype(), read->operands);
  });
}

void check_limits(const Shape& shape) {
  if (shape.size() > Builder::highest_rank) {
    refuse("a tensor has rank {}, and the limit is {}", shape.size(), Builder::highest_rank);
  }
  std::vector<int64_t> least;
  for (const Expr size : shape) least.push_back(size.as_integer().value_or(1));
  checked_element_count(least);
}

}  // namespace

const TensorType& Value::type() const { return builder_->graph()[id_].type; }

int64_t Value::axis(int64_t axis) const {
  if (axis < -rank() || axis >= rank()) {
    refuse("axis {} is out of range for a tensor of rank {}", axis, rank());
  }
  return axis < 0 ? axis + rank() : axis;
}

const Tensor* Value::constant() const {
  const std::optional<Tensor>& tensor = builder_->graph()[id_].constant;
  return tensor ? &*tensor : nullptr;
}

Expr Value::operator()(const Exprs& indices) const {
  if (std::ssize(indices) != rank()) {
    refuse("a tensor of shape [{}] is given where rank {} is needed", to_text(shape()), indices.size());
  }
  return element(id_, dtype(), indices);
}

Value Builder::input(std::string name, TensorType type) {
  const Value value = variable(std::move(type));
  graph_[value.id()].name = name;
  graph_.inputs.push_back({std::move(name), value.id()});
  return value;
}

Value Builder::constant(Tensor tensor) {
  const Value value = variable({tensor.dtype(), shape_of(tensor.shape())});
  graph_[value.id()].constant = std::move(tensor);
  return value;
}

Value Builder::variable(TensorType type) {
  check_limits(type.shape);
  return {*this, graph_.add_value(std::move(type))};
}

Value Builder::define(Primitive primitive, const Values& operands, const Shape& shape,
                      const Definition& definition) {
  Shape dimensions;
  for (const Expr size : shape) dimensions.push_back(dimension(size));
  check_limits(dimensions);
  Expr body = definition(axis_counters(dimensions));
  invariant(body.dtype() != DType::index, "an index is no element type: cast it");
  if (element_count(dimensions) == 0) {
    if (const auto sizes = static_sizes(dimensions)) return constant(Tensor(body.dtype(), *sizes));
    return add_node({.definition = cast(body.dtype(), 0)}, {{body.dtype(), dimensions}})[0];
  }
  Node node{.primitive = std::move(primitive), .inputs = ids_of(operands)};
  if (node.is<primitive::Formula>()) {
    body = replacing(Op::element, [&](Expr read) {
      const ValueId value = read->payload.integer;
      return element_count(graph_.shape(value)) == 1 ? known_element(value, 0).value_or(read) : read;
    })(body);
  }
  node.definition = numbering_inputs(node.inputs)(body);
  return add_node(std::move(node), {{body.dtype(), dimensions}})[0];
}

Values Builder::add_routine(Kernel kernel, const std::vector<TensorType>& results, const Values& operands,
                            std::shared_ptr<const Algorithm> algorithm) {
  Node node{.inputs = ids_of(operands)};
  Rewriter number = numbering_inputs(node.inputs);
  node.primitive = primitive::Routine{
      std::make_shared<Kernel>(rewritten(std::move(kernel), std::ref(number))), std::move(algorithm)};
  return add_node(std::move(node), results);
}

void Builder::add_step(Primitive step, const Values& inputs, const Values& outputs) {
  const Node& node =
      graph_.nodes.emplace_back(Node{std::move(step), ids_of(inputs), ids_of(outputs), {}, origin_});
  if (node.is<primitive::Else, primitive::End>()) forget_facts_after(scopes_.back());
  if (node.is<primitive::End>()) scopes_.pop_back();
  if (node.is<primitive::If, primitive::Loop>()) scopes_.push_back(facts_in_order_.size());
}

Values Builder::add_node(Node node, const std::vector<TensorType>& types) {
  Values results;
  for (const TensorType& type : types) results.push_back(variable(type));
  node.outputs = ids_of(results);
  node.origin = origin_;
  // Quantized weights wait for the passes that keep them narrow.
  if (node.is<primitive::Dequantize>() && results[0].rank() > 1) {
    graph_.nodes.push_back(std::move(node));
    return results;
  }
  if (auto tensors = is_small(node) ? fold(graph_, node) : std::nullopt) {
    for (size_t i = 0; i < results.size(); ++i) graph_[node.outputs[i]].constant = std::move((*tensors)[i]);
    return results;
  }
  if (node.definition.defined() && !node.is<primitive::Copy>()) track_elements(node);
  if (!graph_[node.output()].constant) graph_.nodes.push_back(std::move(node));
  return results;
}

bool Builder::is_small(const Node& node) const {
  return node.is<primitive::Reshape>() ||
         estimate(element_count(graph_.shape(node.output()))) <= most_folded_elements;
}

void Builder::track_elements(const Node& node) {
  ValueInfo& output = graph_[node.output()];
  const auto [dtype, shape] = output.type;
  if (!static_sizes(shape)) return;
  const int64_t count = *element_count(shape).as_integer();
  const auto is_tracked = [&](ValueId input) { return graph_[input].constant || known_.contains(input); };
  const bool has_chance = node.is<primitive::Concat>() && !is_float(dtype)
                              ? std::ranges::any_of(node.inputs, is_tracked)
                              : std::ranges::all_of(node.inputs, is_tracked);
  if (count > most_tracked_elements || !has_chance || node.definition->contains(Op::reduce)) return;

  const Reader read = [&](ValueId value, const Exprs& indices) {
    const auto position = flatten(indices, graph_.shape(value)).as_integer();
    const auto known = position ? known_element(value, *position) : std::nullopt;
    return known.value_or(element(value, graph_[value].type.dtype, indices));
  };
  Exprs elements(count);
  for (int64_t position = 0; position < count; ++position) {
    const Expr value = instantiate(graph_, node, node.definition, unflatten(position, shape), read);
    if (value->contains(Op::element) || value->contains(Op::check)) continue;
    const auto size = as_size_formula(value);
    if (size.value_or(value)->depth <= 2 * deepest_size_formula) {
      elements[position] = size ? cast(dtype, *size) : value;
    }
  }
  if (std::ranges::all_of(elements, [](Expr value) { return value.defined() && value.is(Op::constant); })) {
    output.constant = Tensor(dtype, *static_sizes(shape));
    for (int64_t position = 0; position < count; ++position) {
      write_scalar(*output.constant, position, elements[position]->payload);
    }
  } else {
    known_.emplace(node.output(), std::move(elements));
  }
}

std::optional<Expr> Builder::known_element(ValueId value, int64_t position) const {
  if (position < 0) return std::nullopt;
  if (const std::optional<Tensor>& tensor = graph_[value].constant; tensor && position < tensor->size()) {
    return Expr(tensor->dtype(), read_scalar(*tensor, position));
  }
  const auto found = known_.find(value);
  if (found == known_.end() || position >= std::ssize(found->second) || !found->second[position].defined()) {
    return std::nullopt;
  }
  return found->second[position];
}

void Builder::require(Expr condition, const std::string& message, const Exprs& values) {
  const Expr verdict = decided(condition);
  if (verdict == true) return;
  if (verdict == false) {
    std::string text = message;
    size_t end = text.size();
    for (auto value = values.rbegin();
         value != values.rend() && (end = text.rfind("{}", end)) != std::string::npos; ++value) {
      text.replace(end, 2, to_text(decided(*value)));
    }
    throw Error(text);
  }
  add_step(primitive::Require{condition, message, values});
  assume(condition);
}

void Builder::assume(Expr condition) {
  const bool holds = !condition.is(Op::bit_not);
  const Expr claim = holds ? condition : condition[0];
  if (claim.is(Op::constant)) return;
  note(claim, holds);
  if (claim.is(holds ? Op::bit_and : Op::bit_or)) {
    for (const Expr part : claim->operands) assume(holds ? part : !part);
  }
  if (!claim.is(Op::eq) && !claim.is(Op::ne)) return;
  const Expr opposite = make(claim.is(Op::eq) ? Op::ne : Op::eq, claim->operands);
  if (!opposite.is(Op::constant)) note(opposite, !holds);
  if (claim.is(Op::eq) == holds && claim[1].is(Op::constant)) note(claim[0], claim[1]);
}

Expr Builder::decided(Expr formula) const {
  if (formula.is(Op::constant)) return formula;
  return Rewriter([&](Expr part, Rewriter&) {
    const auto fact = facts_.find(part);
    return fact != facts_.end() && fact->second.is(Op::constant) ? std::optional(fact->second) : std::nullopt;
  })(formula);
}

Expr Builder::require_equal(Expr a, Expr b, const std::string& what) {
  require(eq(a, b), what + " differ: {} and {}", {a, b});
  return b.is(Op::constant) || (!a.is(Op::constant) && b->depth < a->depth) ? b : a;
}

Expr Builder::fresh_size(bool may_be_negative) {
  return size_named(fmt::format("size.{}", graph_.size_variables++), may_be_negative);
}

Expr Builder::dimension(Expr size) {
  invariant(is_size_formula(size) && size.dtype() == DType::index, "a dimension must be a formula of sizes");
  if (size->bounds.low < 0) {
    require(size >= 0, "a dimension comes out as {}", {size});
    size = max(size, 0);
  }
  if (size->depth <= deepest_size_formula) return size;
  return once(size, [&] {
    const Expr name = fresh_size();
    add_step(primitive::Assign{{name}, {size}});
    return name;
  });
}

Expr Builder::size_at(Value tensor, int64_t position) {
  if (is_float(tensor.dtype())) {
    refuse("a {} tensor is given where integers are needed", name_of(tensor.dtype()));
  }
  require(position < element_count(tensor.shape()), "a tensor has {} elements, which is too few",
          {element_count(tensor.shape())});
  if (const auto known = known_element(tensor.id(), position)) {
    if (const auto value = known->as_integer()) return std::clamp(*value, -largest_size, largest_size);
    if (const auto size = as_size_formula(*known)) {
      return size->dtype() == DType::boolean ? select(*size, 1, 0) : *size;
    }
  }
  return once(element(tensor.id(), tensor.dtype(), {position}), [&] {
    const Value source =
        tensor.dtype() == DType::int64
            ? tensor
            : define({}, {}, tensor.shape(), [&](const Exprs& i) { return cast(DType::int64, tensor(i)); });
    const Expr size = fresh_size(is_signed(tensor.dtype()) || tensor.dtype() == DType::uint64);
    add_step(primitive::ReadSize{size, position}, {source});
    return size;
  });
}

Expr Builder::once(Expr key, const std::function<Expr()>& establish) {
  if (const auto found = facts_.find(key); found != facts_.end()) return found->second;
  const Expr result = establish();
  note(key, result);
  return result;
}

void Builder::note(Expr key, Expr value) {
  if (facts_.emplace(key, value).second) facts_in_order_.push_back(key);
}

void Builder::forget_facts_after(size_t count) {
  for (; facts_in_order_.size() > count; facts_in_order_.pop_back()) facts_.erase(facts_in_order_.back());
}

void Builder::rewind(Checkpoint checkpoint) {
  graph_.nodes.resize(checkpoint.nodes);
  forget_facts_after(checkpoint.facts);
  scopes_.resize(checkpoint.scopes);
}

}  // namespace ingot
