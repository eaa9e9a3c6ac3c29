#include "compiler/frontends/kernel_file/bodies.hpp"

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "compiler/ir/expr/print.hpp"
#include "compiler/ir/graph/external_function.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

std::string take_symbol(Tokens& tokens) {
  const Token& token = tokens.take();
  const auto is_allowed = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
  if (token.kind != Token::Kind::word || !std::ranges::all_of(token.text, is_allowed)) {
    token.fail_expecting("the name of a C function");
  }
  if (token.text.starts_with("ingot_")) token.fail("names that start with \"ingot_\" are reserved");
  return token.text;
}

/// "per model" or "per context". Gives whether it is the first.
bool take_owner(Tokens& tokens) {
  tokens.expect("per");
  const Token& owner = tokens.take();
  if (!owner.is("model") && !owner.is("context")) owner.fail_expecting("model or context");
  return owner.is("model");
}

std::set<std::string> take_devices(Tokens& tokens) {
  std::set<std::string> devices;
  do {
    const Token& name = tokens.take();
    if (!name.is("cpu") && !name.is("cuda") && !name.is("opencl")) name.fail_expecting("cpu, cuda or opencl");
    devices.insert(name.text);
  } while (tokens.accept("|"));
  return devices;
}

ExternalFunction parse_function(Tokens& tokens, const Signature& signature, const Target& target) {
  ExternalFunction function{.attributes = signature.attributes};
  std::map<std::string, Token> lines;  // by their first words
  std::set<std::string> devices{"cpu"};
  for (; !tokens.peek().is("}"); tokens.expect("\n")) {
    const Token& word = tokens.take();
    if (!lines.try_emplace(word.text, word).second) word.fail(in_quotes(word.text) + " is already given");
    if (word.is("extern")) {
      function.name = take_symbol(tokens);
    } else if (word.is("once")) {
      function.runs_once = true;
      function.belongs_to_model = take_owner(tokens);
    } else if (word.is("create")) {
      function.create = take_symbol(tokens);
      function.belongs_to_model = take_owner(tokens);
    } else if (word.is("destroy")) {
      function.destroy = take_symbol(tokens);
    } else if (word.is("device")) {
      devices = take_devices(tokens);
    } else {
      word.fail_expecting("once, create, destroy, device or the operator's end");
    }
  }
  if (function.runs_once && lines.contains("create")) {
    lines.at("create").fail("a function that runs once is its own create hook");
  }
  if (lines.contains("destroy") && !function.runs_once && !lines.contains("create")) {
    lines.at("destroy").fail("there is nothing to destroy without \"create\" or \"once\"");
  }
  if (function.runs_once && devices != std::set<std::string>{"cpu"}) {
    lines.at("device").fail("a function that runs once takes its tensors on the CPU");
  }
  if (signature.is_trial()) return function;
  const std::string own = !target.gpu ? "cpu" : target.gpu->api == Gpu::Api::cuda ? "cuda" : "opencl";
  if (!devices.contains(own) && !devices.contains("cpu")) {
    lines.at("device").fail(fmt::format("the function takes tensors on {}, but the target's are on {}",
                                        join(devices, " or "), own));
  }
  function.takes_gpu_tensors = target.gpu && devices.contains(own);
  return function;
}

}  // namespace

bool starts_external(const Tokens& tokens) { return tokens.peek().is("extern") && !tokens.peek(1).is("["); }

Values define_as_external(Tokens& tokens, const Signature& signature, const Target& target) {
  ExternalFunction function = parse_function(tokens, signature, target);
  Values inputs;
  Values outputs;
  for (const Signature::Tensor& input : signature.inputs) {
    function.is_handle.push_back(input.is_handle);
    inputs.push_back(input.value);
  }
  for (const Signature::Tensor& output : signature.outputs) {
    function.is_handle.push_back(output.is_handle);
    outputs.push_back(output.name.blamed([&] { return signature.graph.variable(output.type); }));
    if (function.runs_once && !signature.is_trial() && !static_sizes(output.type.shape)) {
      output.name.fail(fmt::format("the function runs once, so the shape must be fixed, but it is [{}]",
                                   to_text(output.type.shape)));
    }
  }
  signature.graph.add_step(primitive::External{std::make_shared<ExternalFunction>(std::move(function))},
                           inputs, outputs);
  return outputs;
}

}  // namespace ingot
