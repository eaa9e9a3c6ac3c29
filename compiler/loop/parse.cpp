#include "compiler/loop/parse.hpp"

#include <algorithm>

#include "compiler/loop/parse_expression.hpp"
#include "compiler/loop/print.hpp"

namespace ingot {
namespace {

class KernelParser {
 public:
  explicit KernelParser(Tokens& tokens) : tokens_(tokens) {}

  Kernel parse() {
    tokens_.expect("kernel");
    Kernel kernel{tokens_.take_name().text};
    tokens_.expect("{");
    tokens_.expect("\n");
    while (!tokens_.accept("parallel")) {
      if (tokens_.peek().is("signed") || tokens_.peek().is("size")) {
        kernel.sizes.push_back(size());
      } else {
        kernel.buffers.push_back(buffer());
      }
      tokens_.expect("\n");
    }
    kernel.task = range_of(tokens_.take_name());
    if (tokens_.accept("threads")) kernel.thread = declare(range_of(tokens_.take_name()));
    kernel.body = block(kernel.task);
    for (const std::string_view symbol : {"\n", "}", "\n"}) tokens_.expect(symbol);
    return kernel;
  }

 private:
  Expr expression() { return parse_expression(tokens_, declared_); }

  Expr index() {
    const Token& start = tokens_.peek();
    const Expr value = expression();
    if (value.dtype() != DType::index) start.fail("an extent must be an index");
    return value;
  }

  Expr declare(Expr name) { return declared_.names[name->name] = name; }

  Expr size() {
    const bool is_signed = tokens_.accept("signed");
    tokens_.expect("size");
    return declare(size_named(tokens_.take_name().text, is_signed));
  }

  Buffer buffer() {
    const Token& word = tokens_.take();
    const auto* scope = std::ranges::find(scope_names, word.text);
    if (scope == scope_names.end()) word.fail_expecting(R"(a size, a buffer or "parallel")");
    Buffer buffer{.name = tokens_.take_name().text, .scope = static_cast<Scope>(scope - scope_names.begin())};
    tokens_.expect(":");
    const Token& start = tokens_.peek();
    const VectorType type = parse_type(tokens_);
    if (type.lanes != 1) start.fail("a buffer holds scalars");
    tokens_.expect("[");
    buffer.extent = index();
    tokens_.expect("]");
    buffer.dtype = declared_.buffers[buffer.name] = type.dtype;
    return buffer;
  }

  /// "in EXTENT"
  Expr range_of(const Token& name) {
    tokens_.expect("in");
    return counter(name.text, index());
  }

  /// ": TYPE"
  Expr typed(const Token& name) {
    tokens_.expect(":");
    const VectorType type = parse_type(tokens_);
    return variable(name.text, type.dtype, type.lanes);
  }

  Block block(Expr counter = {}) {
    auto outer = declared_.names;
    if (counter.defined()) declare(counter);
    tokens_.expect("{");
    tokens_.expect("\n");
    Block statements;
    while (!tokens_.accept("}")) {
      statements.push_back(statement());
      tokens_.expect("\n");
    }
    declared_.names = std::move(outer);
    return statements;
  }

  Stmt statement() {
    if (tokens_.accept("let")) {
      const Token& name = tokens_.take_name();
      const Expr target = tokens_.peek().is("in") ? range_of(name) : typed(name);
      tokens_.expect("=");
      const Expr value = expression();
      return {Stmt::Kind::let, declare(target), value};
    }
    if (tokens_.accept("for")) {
      const Expr counter = range_of(tokens_.take_name());
      return {Stmt::Kind::loop, counter, {}, block(counter)};
    }
    if (tokens_.accept("while")) return {Stmt::Kind::repeat, {}, expression(), block()};
    if (tokens_.accept("if")) {
      return {Stmt::Kind::branch, {}, expression(), block(), tokens_.accept("else") ? block() : Block()};
    }
    if (tokens_.accept("barrier")) return {Stmt::Kind::barrier};
    if (tokens_.accept("prefetch")) return {Stmt::Kind::prefetch, expression()};

    const Expr target = expression();
    tokens_.expect("=");
    return {target.is(Op::load) ? Stmt::Kind::store : Stmt::Kind::assign, target, expression()};
  }

  Tokens& tokens_;
  Declarations declared_;
};

}  // namespace

std::vector<Kernel> parse_kernels(std::string_view text) {
  Tokens tokens(text);
  std::vector<Kernel> kernels;
  while (tokens.peek().kind != Token::Kind::end) kernels.push_back(KernelParser(tokens).parse());
  return kernels;
}

}  // namespace ingot
