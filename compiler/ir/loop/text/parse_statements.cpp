#include "compiler/ir/loop/text/parse_statements.hpp"

#include "compiler/ir/expr/print.hpp"
#include "compiler/ir/expr/rewrite.hpp"
#include "compiler/ir/loop/text/parse_expression.hpp"
#include "compiler/ir/loop/transforms.hpp"
#include "compiler/support/text.hpp"

namespace ingot {
namespace {

void set_position(Block& block, Position position) {
  for (Stmt& stmt : block) {
    stmt.position = position;
    set_position(stmt.body, position);
    set_position(stmt.otherwise, position);
  }
}

class StatementParser {
 public:
  StatementParser(Tokens& tokens, Declarations declared, Kernel& kernel, int lanes)
      : tokens_(tokens), declared_(std::move(declared)), kernel_(kernel), lanes_(lanes) {}

  void parse() {
    kernel_.position = tokens_.peek().position;
    tokens_.expect("parallel");
    kernel_.task = declare(range_of(new_name()));
    if (tokens_.accept("threads")) kernel_.thread = declare(range_of(new_name()));
    kernel_.body = block();
  }

 private:
  Expr expression(std::optional<DType> dtype = {}) { return parse_expression(tokens_, declared_, dtype); }
  Expr declare(Expr name) { return declared_.names[name->name] = name; }

  /// Only the compiler's own code declares a name again.
  const Token& new_name() {
    const Token& name = tokens_.take_name();
    if (kernel_.source) declared_.require_new(name);
    return name;
  }

  /// "in EXTENT"
  Expr range_of(const Token& name) {
    tokens_.expect("in");
    return counter(name.text, parse_index(tokens_, declared_));
  }

  Block block(Expr counter = {}) {
    const Tokens::Nesting nesting(tokens_);
    auto outer = declared_.names;
    if (counter.defined()) declare(counter);
    tokens_.expect("{");
    tokens_.expect("\n");
    Block statements;
    while (!tokens_.accept("}")) {
      const Position position = tokens_.peek().position;
      if (std::optional<Stmt> stmt = with_keyword()) {
        statements.emplace_back(std::move(*stmt)).position = position;
      } else {
        Block written = assignment();
        set_position(written, position);
        statements.insert(statements.end(), written.begin(), written.end());
      }
      tokens_.expect("\n");
    }
    declared_.names = std::move(outer);
    return statements;
  }

  std::optional<Stmt> with_keyword() {
    if (tokens_.accept("let")) return let(new_name());
    if (tokens_.accept("for")) {
      const Expr counter = range_of(new_name());
      return Stmt{Stmt::Kind::loop, counter, {}, block(counter)};
    }
    if (tokens_.accept("while")) return Stmt{Stmt::Kind::repeat, {}, expression(DType::boolean), block()};
    if (tokens_.accept("if")) {
      Stmt branch{Stmt::Kind::branch, {}, expression(DType::boolean), block()};
      if (tokens_.accept("else")) branch.otherwise = block();
      return branch;
    }
    if (tokens_.accept("barrier")) return Stmt{Stmt::Kind::barrier};
    if (tokens_.accept("prefetch")) return Stmt{Stmt::Kind::prefetch, expression()};
    if (kernel_.source) return std::nullopt;  // no check would find a user's mistake with the rest
    if (tokens_.accept("async")) return Stmt{.kind = Stmt::Kind::async, .body = block()};
    if (tokens_.accept("await")) return Stmt{Stmt::Kind::await, {}, expression()};
    if (tokens_.accept("follow")) return Stmt{Stmt::Kind::follow};
    return std::nullopt;
  }

  Stmt let(const Token& name) {
    Expr target;
    if (tokens_.peek().is("in")) {
      target = range_of(name);
    } else if (tokens_.accept(":")) {
      const VectorType type = parse_type(tokens_, declared_);
      target = variable(name.text, type.dtype, type.lanes);
    }
    tokens_.expect("=");
    const Expr value = target.defined() ? expression(target.dtype()) : expression();
    return {Stmt::Kind::let,
            declare(target.defined() ? target : variable(name.text, value.dtype(), value->lanes)), value};
  }

  /// Each slice of the target gets a counter, which the slices in the same places of the value share.
  Block assignment() {
    const bool is_spread = tokens_.accept("spread");
    const Token& start = tokens_.peek();
    Exprs counters;
    bool is_target = true;
    declared_.slice = [&](const Token& colon, size_t number, Expr begin, Expr end) {
      const Expr length = colon.blamed([&] { return end - begin; });
      if (length->lanes > 1 || length->contains(Op::load))
        colon.fail("a slice's length can be neither a vector nor a load");
      if (is_target && number == counters.size())
        counters.push_back(counter(fmt::format("slice.{}.{}", start.position.line, number), length));
      if (number >= counters.size()) colon.fail("the place that is written has no slice to match this one");
      if (counters[number][0] != length) {
        colon.fail(fmt::format("this slice has {} elements, but the one that is written has {}",
                               to_text(length), to_text(counters[number][0])));
      }
      return colon.blamed([&] { return begin + counters[number]; });
    };
    const Expr target = expression();
    is_target = false;
    tokens_.expect("=");
    const Stmt stmt{target.is(Op::load) ? Stmt::Kind::store : Stmt::Kind::assign, target,
                    expression(target.dtype())};
    declared_.slice = {};
    if (target.is(Op::constant) && declared_.arrays.contains(start.text))
      return {};  // its mask is always false
    if (counters.empty() && !is_spread) return {stmt};

    if (!target.is(Op::load) || counters.empty()) start.fail("expected a slice of a buffer");
    if (target->lanes > 1 || stmt.value->lanes > 1)
      start.fail("a statement on slices cannot have vectors too");
    for (const Expr part : {target[0], target[1], stmt.value}) {
      for_each(Op::load, part, [&](Expr read) {
        if (read->name == target->name && read != target)
          start.fail("a statement on slices may read its own buffer only where it writes");
      });
    }
    return start.blamed(
        [&] { return is_spread ? spread_over_threads(stmt, counters) : in_loops(stmt, counters); });
  }

  [[nodiscard]] Block in_loops(const Stmt& stmt, const Exprs& counters) const {
    const Stmt innermost{Stmt::Kind::loop, counters.back(), {}, {stmt}};
    Block nest = vectorized(innermost, lanes_).value_or(Block{innermost});
    for (size_t i = counters.size() - 1; i-- > 0;)
      nest = {{Stmt::Kind::loop, counters[i], {}, std::move(nest)}};
    return nest;
  }

  /// Neighbouring threads take neighbouring elements.
  [[nodiscard]] Block spread_over_threads(const Stmt& stmt, const Exprs& counters) const {
    if (!kernel_.is_on_gpu()) return in_loops(stmt, counters);
    Shape lengths;
    for (const Expr each : counters) lengths.push_back(max(each[0], 0));
    const Expr total = element_count(lengths);
    const Expr threads = kernel_.thread[0];
    const Expr round = counter(counters[0]->name, ceil_div(total, threads));
    const Expr number = round * threads + kernel_.thread;
    Rewriter locate = substituting(counters, unflatten(number, lengths));
    const Stmt guarded{Stmt::Kind::branch, {}, number < total, rewritten({stmt}, std::ref(locate))};
    return {{Stmt::Kind::loop, round, {}, {guarded}}};
  }

  Tokens& tokens_;
  Declarations declared_;
  Kernel& kernel_;
  int lanes_;
};

}  // namespace

void parse_parallel_loop(Tokens& tokens, Declarations declared, Kernel& kernel, int lanes) {
  StatementParser(tokens, std::move(declared), kernel, lanes).parse();
}

}  // namespace ingot
