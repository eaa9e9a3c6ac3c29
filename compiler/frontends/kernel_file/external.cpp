#include "compiler/frontends/kernel_file/external.hpp"

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "compiler/ir/expr/print.hpp"
#include "compiler/ir/graph/external_function.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

class ExternalParser {
 public:
  ExternalParser(Tokens& tokens, const Signature& signature) : tokens_(tokens), signature_(signature) {}

  ExternalFunction parse(const Target& target) {
    while (!tokens_.peek().is("}")) {
      line();
      tokens_.expect("\n");
    }
    if (lines_.contains("once") && lines_.contains("create")) {
      lines_.at("create").fail("a function that runs once is its own create hook");
    }
    if (lines_.contains("destroy") && !lines_.contains("once") && !lines_.contains("create")) {
      lines_.at("destroy").fail("there is nothing to destroy without \"create\" or \"once\"");
    }
    if (lines_.contains("once") && devices_ != std::set<std::string>{"cpu"}) {
      lines_.at("device").fail("a function that runs once takes its tensors on the CPU");
    }
    if (!signature_.is_trial()) choose_device(target);
    return std::move(function_);
  }

 private:
  void line() {
    const Token& word = tokens_.take();
    if (!lines_.try_emplace(word.text, word).second) word.fail(in_quotes(word.text) + " is already given");
    if (word.is("extern")) {
      function_.name = symbol();
    } else if (word.is("once")) {
      function_.runs_once = true;
      owner();
    } else if (word.is("create")) {
      function_.create = symbol();
      owner();
    } else if (word.is("destroy")) {
      function_.destroy = symbol();
    } else if (word.is("device")) {
      devices();
    } else {
      word.fail_expecting("once, create, destroy, device or the operator's end");
    }
  }

  std::string symbol() {
    const Token& token = tokens_.take();
    const auto is_allowed = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
    if (token.kind != Token::Kind::word || !std::ranges::all_of(token.text, is_allowed)) {
      token.fail_expecting("the name of a C function");
    }
    if (token.text.starts_with("ingot_")) token.fail("names that start with \"ingot_\" are reserved");
    return token.text;
  }

  void owner() {
    tokens_.expect("per");
    function_.belongs_to_model = tokens_.accept("model");
    if (!function_.belongs_to_model && !tokens_.accept("context")) {
      tokens_.peek().fail_expecting("model or context");
    }
  }

  void devices() {
    devices_.clear();
    do {
      const Token& name = tokens_.take();
      if (!name.is("cpu") && !name.is("cuda") && !name.is("opencl"))
        name.fail_expecting("cpu, cuda or opencl");
      devices_.insert(name.text);
    } while (tokens_.accept("|"));
  }

  void choose_device(const Target& target) {
    const std::string own = !target.gpu ? "cpu" : target.gpu->api == Gpu::Api::cuda ? "cuda" : "opencl";
    if (!devices_.contains(own) && !devices_.contains("cpu")) {
      lines_.at("device").fail(fmt::format("the function takes tensors on {}, but the target's are on {}",
                                           join(devices_, " or "), own));
    }
    function_.takes_gpu_tensors = target.gpu && devices_.contains(own);
  }

  Tokens& tokens_;
  const Signature& signature_;
  ExternalFunction function_;
  std::map<std::string, Token> lines_;  ///< by their first words
  std::set<std::string> devices_{"cpu"};
};

}  // namespace

bool starts_external(const Tokens& tokens) { return tokens.peek().is("extern") && !tokens.peek(1).is("["); }

Values define_as_external(Tokens& tokens, const Signature& signature, const Target& target) {
  ExternalFunction function = ExternalParser(tokens, signature).parse(target);
  function.attributes = signature.attributes;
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
