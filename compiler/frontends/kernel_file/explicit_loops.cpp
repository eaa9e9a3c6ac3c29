#include "compiler/frontends/kernel_file/bodies.hpp"

#include <algorithm>
#include <cctype>

#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ir/loop/kernel.hpp"
#include "compiler/ir/loop/text/parse_statements.hpp"
#include "compiler/safety/capacity.hpp"
#include "compiler/safety/faults.hpp"

namespace ingot {
namespace {

/// The last part of the operator's name, made fit to be a symbol.
std::string kernel_name(std::string_view operator_name) {
  std::string name(operator_name.substr(operator_name.rfind('.') + 1));
  std::ranges::replace_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  return name;
}

Exprs sizes_in(const Kernel& kernel) {
  Exprs sizes;
  rewritten(kernel, [&](Expr expr) {
    for_each(Op::size, expr, [&](Expr size) {
      if (std::ranges::count(sizes, size) == 0) sizes.push_back(size);
    });
    return expr;
  });
  return sizes;
}

Exprs requirements_in(const Graph& graph) {
  Exprs conditions;
  for (const Node& node : graph.nodes) {
    if (const auto* require = node.as<primitive::Require>()) conditions.push_back(require->condition);
  }
  return conditions;
}

}  // namespace

std::optional<Scope> scope_named(const Token& word) {
  if (word.is("global")) return Scope::output;
  if (word.is("shared")) return Scope::shared;
  return word.is("local") ? std::optional(Scope::local) : std::nullopt;
}

bool starts_explicit_loops(const Tokens& tokens) {
  return (scope_named(tokens.peek()) || tokens.peek().is("parallel")) && !tokens.peek(1).is("[");
}

Values define_by_loops(Tokens& tokens, const Signature& signature, const Target& target) {
  signature.require_plain_tensors();
  Kernel kernel{.source = tokens.source()};
  Declarations declared = signature.declared;
  const auto add_buffer = [&](const Token& name, const TensorType& type, Scope scope) {
    declared.require_new(name);
    declared.add_buffer(name.text, type.dtype, type.shape);
    kernel.buffers.push_back({name.text, type.dtype, name.blamed([&] { return element_count(type.shape); }),
                              scope, name.position});
  };
  for (const Signature::Tensor& input : signature.inputs) add_buffer(input.name, input.type, Scope::input);
  for (const Signature::Tensor& output : signature.outputs)
    add_buffer(output.name, output.type, Scope::output);
  while (const auto scope = scope_named(tokens.peek())) {
    tokens.take();
    const Token& name = tokens.take_name();
    tokens.expect(":");
    add_buffer(name, parse_tensor_type(tokens, signature), *scope);
    tokens.expect("\n");
  }
  constexpr int lanes_on_gpu = 4;
  parse_parallel_loop(tokens, std::move(declared), kernel, target.gpu ? lanes_on_gpu : target.lanes);
  tokens.expect("\n");
  if (signature.is_trial()) return {};  // what must be a constant may be one only for a real node

  const bool has_shared = std::ranges::count(kernel.buffers, Scope::shared, &Buffer::scope) > 0;
  if (has_shared && !kernel.is_on_gpu()) kernel.thread = counter("only.thread", 1);
  return add_custom_kernel(std::move(kernel), signature, target);
}

Values add_custom_kernel(Kernel kernel, const Signature& signature, const Target& target) {
  kernel.name = kernel_name(signature.name.text);
  kernel.sizes = sizes_in(kernel);
  verify(kernel);
  refuse_over_capacity(kernel, target);
  refuse_faults_at_any_size(kernel, requirements_in(signature.graph.graph()));
  Values inputs;
  for (const Signature::Tensor& input : signature.inputs) inputs.push_back(input.value);
  std::vector<TensorType> results;
  for (const Buffer& buffer : kernel.buffers) {
    if (buffer.scope != Scope::output) continue;
    const bool is_output = results.size() < signature.outputs.size();
    results.push_back(is_output ? signature.outputs[results.size()].type
                                : TensorType{buffer.dtype, {buffer.extent}});
  }
  Values outputs = signature.graph.add_routine(std::move(kernel), results, inputs);
  outputs.resize(signature.outputs.size());
  return outputs;
}

}  // namespace ingot
