#include "compiler/frontends/kernel_file/kernel_files.hpp"

#include "compiler/frontends/kernel_file/bodies.hpp"
#include "compiler/support/files.hpp"
#include "compiler/support/text.hpp"
#include "compiler/support/unicode.hpp"

namespace ingot {
namespace {

/// From an operator's name to its closing brace. With no node, it is only a trial.
Values read_operator(Tokens& tokens, Builder& graph, const CustomNode* node, const CustomOptions& options) {
  const Signature signature = parse_signature(tokens, graph, node);
  const Token& start = tokens.peek();
  Values outputs;
  if (starts_external(tokens)) {
    outputs = define_as_external(tokens, signature, options.target);
  } else if (starts_explicit_loops(tokens)) {
    outputs = define_by_loops(tokens, signature, options.target);
  } else {
    const TensorLines lines = parse_tensor_lines(tokens, signature);
    outputs = start.blamed([&] { return define_by_schedule(tokens, lines, signature, options); });
  }
  tokens.expect("}");
  tokens.expect("\n");
  return outputs;
}

}  // namespace

void KernelFiles::add(Source source) {
  Tokens tokens(std::make_shared<Source>(std::move(source)));
  while (tokens.peek().kind != Token::Kind::end) {
    tokens.expect("operator");
    const Token& name = tokens.peek();
    if (!operators_.try_emplace(name.text, tokens).second) {
      name.fail(in_quotes(name.text) + " is already defined");
    }
    Graph trial;
    Builder graph(trial);
    read_operator(tokens, graph, nullptr, options_);
  }
}

Values KernelFiles::apply(const std::string& name, Builder& graph, const CustomNode& node) const {
  Tokens tokens = operators_.at(name);
  return read_operator(tokens, graph, &node, options_);
}

KernelFiles read_kernel_files(const std::vector<std::string>& paths, CustomOptions options) {
  KernelFiles files(std::move(options));
  for (const std::string& path : paths) files.add({path, decode_text(read_file(path))});
  return files;
}

}  // namespace ingot
