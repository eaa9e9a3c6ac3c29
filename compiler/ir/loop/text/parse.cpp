#include "compiler/ir/loop/text/parse.hpp"

#include <algorithm>

#include "compiler/ir/loop/print.hpp"
#include "compiler/ir/loop/text/parse_expression.hpp"
#include "compiler/ir/loop/text/parse_statements.hpp"

namespace ingot {
namespace {

Buffer parse_buffer(Tokens& tokens, Declarations& declared) {
  const Token& word = tokens.take();
  const auto* scope = std::ranges::find(scope_names, word.text);
  if (scope == scope_names.end()) word.fail_expecting(R"(a size, a buffer or "parallel")");
  Buffer buffer{.name = tokens.take_name().text,
                .scope = static_cast<Scope>(scope - scope_names.begin()),
                .position = word.position};
  tokens.expect(":");
  buffer.dtype = parse_element_type(tokens, declared);
  tokens.expect("[");
  buffer.extent = parse_index(tokens, declared);
  tokens.expect("]");
  declared.add_buffer(buffer.name, buffer.dtype, {buffer.extent});
  return buffer;
}

}  // namespace

Expr parse_size(Tokens& tokens, Declarations& declared) {
  const bool is_signed = tokens.accept("signed");
  tokens.expect("size");
  const std::string& name = tokens.take_name().text;
  return declared.names[name] = size_named(name, is_signed);
}

Kernel parse_kernel(Tokens& tokens, Declarations declared) {
  tokens.expect("kernel");
  Kernel kernel{tokens.take_name().text};
  tokens.expect("{");
  tokens.expect("\n");
  while (!tokens.peek().is("parallel")) {
    if (tokens.peek().is("signed") || tokens.peek().is("size")) {
      kernel.sizes.push_back(parse_size(tokens, declared));
    } else {
      kernel.buffers.push_back(parse_buffer(tokens, declared));
    }
    tokens.expect("\n");
  }
  parse_parallel_loop(tokens, std::move(declared), kernel);
  for (const std::string_view symbol : {"\n", "}"}) tokens.expect(symbol);
  return kernel;
}

std::vector<Kernel> parse_kernels(std::string_view text) {
  Tokens tokens(std::make_shared<Source>(Source{.text = std::string(text)}));
  std::vector<Kernel> kernels;
  while (tokens.peek().kind != Token::Kind::end) {
    kernels.push_back(parse_kernel(tokens, {}));
    tokens.expect("\n");
  }
  return kernels;
}

}  // namespace ingot
